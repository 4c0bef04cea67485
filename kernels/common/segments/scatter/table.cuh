// A table with a few 64-bit words for each element of the result. Terms are integers that are added
// or maximised into it, so that the order of the atomics does not matter.
#pragma once

#include <opframe/keys.cuh>

#include "../pools.cuh"
#include "fixed_point.cuh"

// As cuda_table.py packs it. Only sums of floats have `tops` and `exponents`.
struct Table {
  uint64_t* words;  // [word][cell]
  uint32_t* tops;
  Exponents* exponents;
  int64_t cells, exponent_count;
};

// What a value adds to its cell: its parts as a sum, then 1 for a count; or its rank as an extreme.
template <typename T, int POOL>
struct Term {
  static constexpr bool EXTREME = POOL == MAX || POOL == MIN;
  static constexpr bool SCALED = POOL <= MEAN && opframe::is_floating<T>;
  static constexpr int WORDS = 1 + SCALED + (POOL == MEAN);
  uint64_t words[WORDS];

  __device__ static Term of(T value, int64_t row, const Scale& scale, int top) {
    Term term;
    if constexpr (EXTREME) term.words[0] = rank(value, row);
    else if constexpr (SCALED) scale.split(widen(value), top, term.words[0], term.words[1]);
    else term.words[0] = widen(value);
    if (POOL == MEAN || POOL == COUNT) term.words[WORDS - 1] = 1;
    return term;
  }

  __device__ void join(const Term& other) {
#pragma unroll
    for (int w = 0; w < WORDS; ++w) {
      words[w] = EXTREME ? max(words[w], other.words[w]) : words[w] + other.words[w];
    }
  }

  __device__ void join_into(const Table& table, int64_t cell) const {
#pragma unroll
    for (int w = 0; w < WORDS; ++w) {
      if (!words[w]) continue;
      if (EXTREME) atomicMax(table.words + cell, words[w]);
      else atomicAdd(table.words + w * table.cells + cell, words[w]);
    }
  }

  // The value whose rank is the word.
  __device__ T extreme() const {
    const T value = opframe::from_key<T>(best_last(words[0] >> 32));
    if constexpr (opframe::is_floating<T>) {
      if (value == 0.0f && words[0] & 1) return T(-0.0f);
    }
    return value;
  }

 private:
  // For types of up to 32 bits, and under 2^31 - 1 rows. It is never 0. Of two zeros the earlier
  // ranks higher, and brings its sign along.
  __device__ static uint64_t rank(T value, int64_t row) {
    uint32_t tie = 1;
    if constexpr (opframe::is_floating<T>) {
      if (value == 0.0f) tie = ~uint32_t(row) << 1 | is_minus_zero(widen(value));
    }
    return uint64_t(best_last(opframe::to_key(value))) << 32 | tie;
  }

  // It is its own inverse. A NaN wins a minimum too.
  __device__ static uint32_t best_last(uint32_t key) {
    constexpr uint32_t LAST = opframe::MAX_KEY<T>;
    return POOL == MAX || (opframe::is_floating<T> && key == LAST) ? key : LAST - key;
  }
};
