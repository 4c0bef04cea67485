// Kernels that zero their own table, which saves the host a call to the driver.
#pragma once
#include "largest.cuh"

// Zeroes the table and the summary, if any, as thread `index` of `threads`.
template <class Bin>
__device__ void zero_table(Bin* table, int64_t bins, Summary* summary, int index, int threads) {
  for (int bin = index; bin < bins; bin += threads) table[bin] = {};
  if (summary && index == 0) summary->largest = summary->arrived = summary->outliers = 0;
}

// Gives the job to the first block that starts. The others wait for it in `Largest::await_zeros`.
struct FirstBlockZeroes {
  uint64_t earlier;  // The key, unless this thread was the first to claim the job.

  __device__ __forceinline__ void claim(const Reply& reply) {
    earlier = threadIdx.x == 0 ? atomicExch(&reply.summary->claimed, uint64_t(reply.key)) : reply.key;
  }

  // Every thread of the block calls this.
  template <class Bin, class T> __device__ __forceinline__ void run(Bin* table, Largest<T>& largest) const {
    const Reply& reply = largest.reply;
    largest.zeroed = false;
    if (!__syncthreads_or(earlier != reply.key)) return;
    zero_table(table, largest.bins, reply.summary, threadIdx.x, blockDim.x);
    __syncthreads();  // The fence covers the whole block's zeros.
    if (threadIdx.x == 0) __threadfence(), reply.summary->zeroed.write(0, reply.key);
  }
};
