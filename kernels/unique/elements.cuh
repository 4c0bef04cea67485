// The first pass over x, which sees each element's key, and notes what keys lose.
#pragma once

#include <opframe/block.cuh>

#include "../common/sort/kinds.cuh"

constexpr int THREADS = 1024, HELD = 8;  // as in cuda_elements.py

constexpr int BUCKET_BITS = 8, BUCKETS = 1 << BUCKET_BITS;  // the survey's, for an error of 6%

// What the blocks pool. It is zeros at first, and cuda_elements.py has its size.
struct Totals {
  uint64_t first_zero;  // the complement of: twice the first zero's position, plus its sign
  uint64_t has_nan;
  uint64_t overflowed;  // of fill.cu; the rest is of survey.cu
  uint64_t not_low, high, finished;
  uint32_t largest[BUCKETS];
};

// As cuda_elements.py packs it. `Bits` is as wide as an element.
template <typename Bits>
struct Elements {
  using Key = opframe::key_t<Bits>;

  const Bits* x;
  int64_t n;
  Totals* totals;
  int64_t* has_nan;  // in the mailbox
  uint64_t seed;
  Kind kind;

  __device__ Key key(int64_t i) const { return key_of(x[i], kind); }

  // Calls visit(keys, first, count) over the grid, while go_on() holds. Key k is that of position
  // first + k * THREADS, and those from `count` on repeat the last of x. Every thread calls, and the block
  // is in step afterwards.
  template <typename Visit, typename GoOn>
  __device__ __forceinline__ void for_each_batch(Visit visit, GoOn go_on) const {
    constexpr int TILE = THREADS * HELD;
    uint64_t zero = 0;
    Key high = 0;
    // The vote also brings the lanes together. Once parted, they would stay so for the whole loop.
    int64_t first = int64_t(blockIdx.x) * TILE + threadIdx.x;
    for (; __any_sync(0xffffffffu, first < n && go_on()); first += int64_t(gridDim.x) * TILE) {
      const int count = uint32_t(min(n - first, int64_t(TILE)) + THREADS - 1) / THREADS;
      Key keys[HELD];
      if (count == HELD) {
#pragma unroll
        for (int k = 0; k < HELD; ++k) keys[k] = __ldcs(x + first + k * THREADS);
      } else {
#pragma unroll
        for (int k = 0; k < HELD; ++k) keys[k] = x[k < count ? first + k * THREADS : n - 1];
      }
      keys_of<Bits>(keys, kind);
      if (kind >= FLOAT) {
        bool has_zero = false;
#pragma unroll
        for (int k = 0; k < HELD; ++k) high = max(high, keys[k]), has_zero |= keys[k] == SIGN_BIT<Bits>;
        for (int64_t i = first; has_zero && !zero && i < n; i += THREADS) {
          if (Bits(x[i] << 1) == 0) zero = ~(2 * i + (x[i] != 0));
        }
      }
      __syncwarp();
      visit(keys, first, count);
    }
    if (__syncthreads_or(high == opframe::MAX_KEY<Bits>) && threadIdx.x == 0) {
      *has_nan = totals->has_nan = 1;
      __threadfence_system();
    }
    if (!__syncthreads_or(zero != 0)) return;
    zero = opframe::block_max(zero);
    if (threadIdx.x == 0) atomicMax(&totals->first_zero, zero);
  }
};
