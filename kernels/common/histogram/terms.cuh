// What a histogram adds up, and the walk over its input that both of its algorithms share.
#pragma once
#include "../stream.cuh"
#include "exact.cuh"

// How a bin is accumulated. `Sum` in launch.py has the same numbers.
enum Sum { COUNT32, COUNT64, FLOAT, EXACT };

// A bin in shared memory, and in the table. A block counts fewer than 2^32 elements.
template <int SUM>
using Partial =
    opframe::conditional_t<SUM == EXACT, Wide, opframe::conditional_t<SUM == FLOAT, double, uint32_t>>;
template <int SUM> using Total = opframe::conditional_t<SUM == COUNT64, uint64_t, Partial<SUM>>;

template <class Bin, class Term> __device__ __forceinline__ void add_to(Bin* bin, Term term) {
  if constexpr (opframe::is_same<Bin, Wide>) atomic_add(bin, term);
  else atomicAdd(bin, Bin(term));
}

// Calls add(id, term) for the elements of x. Ids are unsigned, so a negative one is past every bin.
// Returns the largest id that this thread saw. x is not empty.
template <int SUM, class T, class W, class Add>
__device__ __forceinline__ opframe::bits_t<T> for_each_term(const T* x, const W* weights, int64_t n,
                                                            const Scale& scale, Add add) {
  using Id = opframe::bits_t<T>;
  Id largest = x[0];
  if constexpr (SUM == COUNT32 || SUM == COUNT64) {
    for_each_value(x, n, [&](T value, int64_t) {
      largest = max(largest, Id(value));
      add(Id(value), 1u);
    });
  } else {
    // A run of one id is summed in a register: 64-bit atomics on one address take turns.
    Id run_id = ~Id(0);
    Partial<SUM> run{};
    auto visit = [&](Id id, W weight) {
      Partial<SUM> term;
      if constexpr (SUM == FLOAT) term = double(opframe::accumulator_t<W>(weight));
      else term = to_wide(weight, scale, id);
      largest = max(largest, id);
      if (id == run_id) term = term + run;
      else add(run_id, run);
      run_id = id;
      run = term;
    };
    constexpr int N = 16 / sizeof(T);
    struct Loaded {
      opframe::Pack<T, N> ids;
      opframe::Pack<W, N> weights;
    };
    const int64_t head = unaligned_head(x, n);
    const bool aligned = pack_aligned<N>(weights + head);
    for_each_pack<N, (sizeof(W) * N > 8 ? 2 : 4)>(
        n, head, blockIdx.x, gridDim.x,
        [&](int64_t i) { return Loaded{load_pack<N>(x + i, true), load_pack<N>(weights + i, aligned)}; },
        [&](const Loaded& loaded, int64_t) {
#pragma unroll
          for (int j = 0; j < N; ++j) visit(loaded.ids.v[j], loaded.weights.v[j]);
        },
        [&](int64_t i) { visit(x[i], weights[i]); });
    add(run_id, run);
  }
  return largest;
}
