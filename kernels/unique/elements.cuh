// The first pass over x, which sees each element's key, and notes what keys lose.
#pragma once

#include <opframe/block.cuh>

#include "../common/sort/kinds.cuh"

constexpr int THREADS = 512;  // as in cuda_elements.py
template <typename Bits> constexpr int HELD = sizeof(Bits) == 8 ? 4 : 8;

// As cuda_elements.py packs it. `Bits` is as wide as an element.
template <typename Bits>
struct Elements {
  using Key = opframe::key_t<Bits>;

  const Bits* x;
  int64_t n;
  // 0 at first, and then the complement of: twice the first zero's position, plus its sign.
  uint64_t* first_zero;
  int64_t* has_nan;  // in the mailbox
  uint64_t seed;
  Kind kind;

  __device__ Key key(int64_t i) const { return key_of(x[i], kind); }

  // Calls visit(key, position) over the grid, while go_on() holds. Every thread calls, and the
  // block is in step afterwards.
  template <typename Visit, typename GoOn>
  __device__ __forceinline__ void for_each_key(Visit visit, GoOn go_on) const {
    constexpr int TILE = THREADS * HELD<Bits>;
    uint64_t zero = 0;
    bool nan = false;
    int64_t first = int64_t(blockIdx.x) * TILE + threadIdx.x;
    for (; first < n && go_on(); first += int64_t(gridDim.x) * TILE) {
      const int left = min(n - first, int64_t(TILE));
      Bits held[HELD<Bits>];
#pragma unroll
      for (int k = 0; k < HELD<Bits>; ++k) {
        if (k * THREADS < left) held[k] = __ldcs(x + first + k * THREADS);
      }
#pragma unroll
      for (int k = 0; k < HELD<Bits>; ++k) {
        if (k * THREADS >= left) break;
        const Key key = key_of(held[k], kind);
        if (kind >= FLOAT) {
          nan |= key == opframe::MAX_KEY<Bits>;
          if (key == SIGN_BIT<Bits> && !zero) zero = ~(2 * (first + k * THREADS) + (held[k] != 0));
        }
        visit(key, first + k * THREADS);
      }
    }
    if (__syncthreads_or(nan) && threadIdx.x == 0) {
      *has_nan = 1;
      __threadfence_system();
    }
    if (!__syncthreads_or(zero != 0)) return;
    zero = opframe::block_max(zero);
    if (threadIdx.x == 0) atomicMax(first_zero, zero);
  }
};
