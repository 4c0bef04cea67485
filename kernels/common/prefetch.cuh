// Starts reads from device memory that a block will make only later.
#pragma once

__device__ __forceinline__ void prefetch_to_l2(const void* x) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(x));
}

// Has the L2 cache fetch x[0] to x[n - 1]. Every thread of the block calls.
template <typename T>
__device__ __forceinline__ void prefetch_in_block(const T* x, int n) {
  constexpr int STEP = 64 / sizeof(T);  // what the cache fetches at once
  for (int i = threadIdx.x * STEP; i < n; i += blockDim.x * STEP) prefetch_to_l2(x + i);
}
