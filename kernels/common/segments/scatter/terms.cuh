// Values as a few 64-bit words that are added or maximised, so that atomics may join them in any
// order. A cell is what gathers the terms of one element of the result.
#pragma once

#include <opframe/keys.cuh>

#include "../pools.cuh"
#include "fixed_point.cuh"

// A value's parts as a sum, then 1 for a mean's count; or its rank as an extreme.
template <typename T, int POOL>
struct Term {
  static constexpr bool EXTREME = POOL == MAX || POOL == MIN;
  static constexpr bool SCALED = POOL <= MEAN && opframe::is_floating<T>;
  static constexpr int WORDS = (SCALED ? Scale<T>::PARTS : 1) + (POOL == MEAN);
  uint64_t words[WORDS];

  __device__ static Term of(T value, int64_t row, Scale<T> scale) {
    Term term;
    if constexpr (EXTREME) term.words[0] = rank(value, row);
    else if constexpr (SCALED) scale.split(widen(value), term.words);
    else term.words[0] = widen(value);
    if (POOL == MEAN) term.words[WORDS - 1] = 1;
    return term;
  }

  __device__ void join(const Term& other) {
#pragma unroll
    for (int w = 0; w < WORDS; ++w) {
      words[w] = EXTREME ? max(words[w], other.words[w]) : words[w] + other.words[w];
    }
  }

  // Set out[at] from a whole cell. `base` is null, or what sums start from. If it is `out`, a cell
  // that changes nothing is not written. `has_terms` says what a sum of zero cannot.
  __device__ void store(T* out, const T* base, int64_t at, Scale<T> scale, Widened<T> alpha,
                        bool has_terms) const {
    for (const uint64_t word : words) has_terms |= word != 0;
    if (!has_terms && base == out) return;
    const T start = base ? base[at] : T(0.0f);
    if (!has_terms) {
      out[at] = start;
    } else if constexpr (EXTREME) {
      out[at] = of_rank(words[0]);
    } else {
      Widened<T> total;
      if constexpr (SCALED) total = widen(start) + scale.join(words, alpha);
      else total = plus_scaled(widen(start), Widened<T>(words[0]), alpha);
      out[at] = narrow<T>(POOL == MEAN ? total / Widened<T>(words[WORDS - 1]) : total);
    }
  }

  // For types of up to 32 bits, and under 2^31 - 1 rows. It is never 0. Of two zeros the earlier
  // ranks higher, and brings its sign along.
  __device__ static uint64_t rank(T value, int64_t row) {
    uint32_t tie = 1;
    if constexpr (opframe::is_floating<T>) {
      if (value == 0.0f) tie = ~uint32_t(row) << 1 | is_minus_zero(widen(value));
    }
    return uint64_t(best_last(opframe::to_key(value))) << 32 | tie;
  }

 private:
  __device__ static T of_rank(uint64_t rank) {
    const T value = opframe::from_key<T>(best_last(rank >> 32));
    if constexpr (opframe::is_floating<T>) {
      if (value == 0.0f && rank & 1) return T(-0.0f);
    }
    return value;
  }

  // It is its own inverse. A NaN wins a minimum too.
  __device__ static uint32_t best_last(uint32_t key) {
    constexpr uint32_t LAST = opframe::MAX_KEY<T>;
    return POOL == MAX || (opframe::is_floating<T> && key == LAST) ? key : LAST - key;
  }
};

// A cell in shared memory. terms.py has its size.
template <typename Term>
struct SharedCell {
  // Only 32-bit additions are single instructions here, so a sum's words are kept in halves.
  opframe::conditional_t<Term::EXTREME, uint64_t, uint32_t> pieces[Term::EXTREME ? 1 : 2 * Term::WORDS];
  uint32_t top;  // where each cell has its own unit

  __device__ void join(const Term& term) {
    if constexpr (Term::EXTREME) {
      if (term.words[0] > *static_cast<volatile uint64_t*>(pieces)) atomicMax(pieces, term.words[0]);
    } else {
#pragma unroll
      for (int w = 0; w < Term::WORDS; ++w) {
        if (w > 0 && !term.words[w]) continue;
        const uint64_t with_carry = term.words[w] + atomicAdd(pieces + 2 * w, uint32_t(term.words[w]));
        atomicAdd(pieces + 2 * w + 1, uint32_t(with_carry >> 32));
      }
    }
  }

  __device__ Term total() const { return opframe::bit_cast<Term>(pieces); }
};

// The block's dynamic shared memory. The shuffle keeps its address in a register, where the compiler
// would work it out again for each atomic. Every lane of a warp calls.
template <typename Term>
__device__ __forceinline__ SharedCell<Term>* shared_cells() {
  const uint32_t address = __cvta_generic_to_shared(opframe::shared<char>());
  return static_cast<SharedCell<Term>*>(__cvta_shared_to_generic(__shfl_sync(~0u, address, 0)));
}

// Atomics on one address take turns, so a thread first joins its successive terms for one cell. It
// starts with nothing for any `cell` that exists.
template <typename Term>
struct Run {
  uint32_t cell;
  Term sum = {};

  // Calls emit(cell, sum) if the run ends here.
  template <typename Emit>
  __device__ void move_to(uint32_t next_cell, Emit emit) {
    if (next_cell != cell) end(emit), sum = {};
    cell = next_cell;
  }

  template <typename Emit>
  __device__ void extend(uint32_t next_cell, const Term& term, Emit emit) {
    move_to(next_cell, emit);
    sum.join(term);
  }

  template <typename Emit>
  __device__ void end(Emit emit) const {
    emit(cell, sum);
  }
};
