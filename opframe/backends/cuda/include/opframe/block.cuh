// Reductions and prefix sums over a block: first within each warp, then over the warps' results.
// Blocks are one-dimensional, of whole warps, and every thread calls. Each function takes 32 values
// of static shared memory, and may be called again at once.
#pragma once

#include <opframe/warp.cuh>

namespace opframe {
namespace detail {

// Lane w gets the value of warp w's last lane, or `absent` if there is no such warp.
template <class T> __device__ __forceinline__ T of_each_warp(T value, T absent) {
  __shared__ T of_warp[32];
  const int lane = threadIdx.x % 32;
  __syncthreads();  // the previous call's values have been read
  if (lane == 31) of_warp[threadIdx.x / 32] = value;
  __syncthreads();  // every warp's value is written
  return lane < blockDim.x / 32 ? of_warp[lane] : absent;
}

}  // namespace detail

template <class T> __device__ __forceinline__ T block_sum(T value) {
  return warp_sum(detail::of_each_warp(warp_sum(value), T(0)));
}

template <class T> __device__ __forceinline__ T block_min(T value) {
  return warp_min(detail::of_each_warp(warp_min(value), value));
}

template <class T> __device__ __forceinline__ T block_max(T value) {
  return warp_max(detail::of_each_warp(warp_max(value), value));
}

// The sum of an integer over the threads before this one; `total` gets the whole block's.
template <class T> __device__ __forceinline__ T block_exclusive_sum(T value, T& total) {
  const T inclusive = warp_inclusive_sum(value);
  const T own = detail::of_each_warp(inclusive, T(0));
  const T through = warp_inclusive_sum(own);
  total = __shfl_sync(0xffffffffu, through, 31);
  return __shfl_sync(0xffffffffu, through - own, threadIdx.x / 32) + inclusive - value;
}

}  // namespace opframe
