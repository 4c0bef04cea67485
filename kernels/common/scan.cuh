// Prefix sums over a warp, a block and an array: shuffles within each warp, then the same over the
// warps' totals. Blocks are one-dimensional and made of whole warps, and every thread must call.
#pragma once

// The sum of `value` over this lane and the lanes before it.
template <typename T>
__device__ __forceinline__ T warp_inclusive_sum(T value) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = __shfl_up_sync(0xffffffffu, value, distance);
    if (lane >= distance) value += earlier;
  }
  return value;
}

// The sum of `value` over the warp, in every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffffu, value, distance);
  }
  return value;
}

// The sum of `value` over the threads before this one; `total` gets the whole block's.
// It takes 32 values of static shared memory, and may be called again at once.
template <typename T>
__device__ __forceinline__ T block_exclusive_sum(T value, T& total) {
  __shared__ T warp_totals[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const T inclusive = warp_inclusive_sum(value);
  __syncthreads();  // the previous call's totals have been read
  if (lane == 31) warp_totals[warp] = inclusive;
  __syncthreads();  // every warp's total is written
  const T own = lane < blockDim.x / 32 ? warp_totals[lane] : T(0);
  const T through = warp_inclusive_sum(own);
  total = __shfl_sync(0xffffffffu, through, 31);
  return __shfl_sync(0xffffffffu, through - own, warp) + inclusive - value;
}

// Replaces each of `values` with the sum of those before it, and returns the sum of all; sums stop
// growing at `limit`. One block does this to the totals of many, between two passes over a device.
template <typename T>
__device__ T block_exclusive_scan(T* values, int64_t length, T limit) {
  constexpr int PER_THREAD = 4;
  T carry = 0;
  for (int64_t start = 0; start < length; start += blockDim.x * PER_THREAD) {
    const int64_t first = start + threadIdx.x * PER_THREAD;
    T own[PER_THREAD], sum = 0, total;
    for (int k = 0; k < PER_THREAD; ++k) sum += own[k] = first + k < length ? values[first + k] : 0;
    T before = carry + block_exclusive_sum(sum, total);
    for (int k = 0; k < PER_THREAD; ++k) {
      if (first + k < length) values[first + k] = min(before, limit);
      before += own[k];
    }
    carry = min(carry + total, limit);
  }
  return carry;
}
