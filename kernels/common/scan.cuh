// A prefix sum over an array. Blocks are one-dimensional, of whole warps, and every thread calls.
#pragma once

#include <opframe/block.cuh>

using opframe::block_exclusive_sum, opframe::warp_inclusive_sum, opframe::warp_sum;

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
