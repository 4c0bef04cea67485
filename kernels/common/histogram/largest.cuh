// Tells the host, or a verdict, the largest id that a block saw.
#pragma once

// Every thread of the block calls this. `mailbox` gets one word per block along x, and `verdict`
// hears of an id that is not below `bins`. Either may be null.
template <class T>
__device__ void publish_largest(opframe::bits_t<T> largest, int64_t bins, int64_t* mailbox,
                                opframe::Verdict* verdict) {
  if (blockIdx.y) return;
  if (verdict && (T(largest) < 0 || T(largest) >= bins))
    opframe::report(verdict, T(largest), bins);
  if (!mailbox) return;
  __shared__ opframe::bits_t<T> of_warp[32];
  auto warp_max = [&] {
    for (int step = 16; step; step /= 2) largest = max(largest, __shfl_xor_sync(~0u, largest, step));
  };
  warp_max();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = largest;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  largest = threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0;
  warp_max();
  if (threadIdx.x == 0) mailbox[blockIdx.x] = T(largest);
}
