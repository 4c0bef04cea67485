// A key with its count, and how the best of several is found: the highest count, then the smallest
// key. That order is total, so no result depends on which thread or block counted what.
#pragma once

#include "rows.cuh"

template <typename T, typename Count>
struct Tally {
  using K = Key<T>;
  Count count;
  K key;

  // Loses to anything counted. It stands for a row of NaN, whose key it has.
  __device__ static Tally none() { return {0, TOP<T>}; }

  template <int N>
  __device__ static Tally of(const Count (&counts)[N], const K (&keys)[N]) {
    Tally best = none();
#pragma unroll
    for (int i = 0; i < N; ++i) best.count = max(best.count, counts[i]);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (counts[i] == best.count) best.key = min(best.key, keys[i]);
    }
    return best;
  }

  __device__ void consider(Count other_count, K other_key) {
    if (other_count > count || (other_count == count && other_key < key)) {
      count = other_count;
      key = other_key;
    }
  }

  template <int LANES>
  __device__ Tally best_of_lanes() const {
    const Count most = opframe::warp_max<LANES>(count);
    return {most, opframe::warp_min<LANES>(count == most ? key : TOP<T>)};
  }

  // The best among the warp's lanes that have this thread's row.
  template <int WIDTH>
  __device__ Tally best_of_warp() const {
    const Count most = Abreast<WIDTH>::largest(count);
    return {most, ~Abreast<WIDTH>::largest(~(count == most ? key : TOP<T>))};
  }

  // The same over the block. Every thread must call this, once in a kernel.
  template <int WIDTH = 1>
  __device__ Tally best_of_block() const {
    __shared__ Tally of_warp[32 * WIDTH];
    Tally best = best_of_warp<WIDTH>();
    const uint32_t lane = threadIdx.x % 32;
    if (lane < WIDTH) of_warp[threadIdx.x / 32 * WIDTH + lane] = best;
    __syncthreads();  // every warp's best is written
#pragma unroll 1
    for (uint32_t i = lane; i < blockDim.x / 32 * WIDTH; i += 32) {
      best.consider(of_warp[i].count, of_warp[i].key);
    }
    return best.template best_of_warp<WIDTH>();
  }
};

// The last position of `key` among keys loaded as by Row::load; -1 if it is not there.
template <typename T, int STEP, int N>
__device__ __forceinline__ int last_position(const Key<T> (&keys)[N], Key<T> key, int start, int left) {
  int last = -1;
  if (key != TOP<T>) {  // padding cannot match
#pragma unroll
    for (int i = 0; i < N; ++i) last = keys[i] == key ? i : last;
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) last = keys[i] == key && i * STEP < left ? i : last;
  }
  return last < 0 ? -1 : start + last * STEP;
}
