// A prefix sum over a whole grid. Blocks are one-dimensional, of whole warps, and every thread calls.
#pragma once

#include <opframe/block.cuh>

using opframe::block_exclusive_sum, opframe::warp_sum;

// A prefix sum across the tiles of one launch, a block to a tile. Each tile has a word, sealed with
// `key`, in which its block posts its own sum as soon as it can, and later the sum up to and
// including itself.
enum Posted : uint64_t { OWN_SUM = 1, RUNNING_SUM = 2 };

// The tile of this block. Blocks may start in any order and need not all fit on the GPU, so they
// take their tiles by ticket: then every earlier tile belongs to a block that has started.
// `tickets` counts up from `key`, and needs no clearing: whoever finds another value sets it.
// The result stays in shared memory, where it costs no register.
__device__ inline const int& take_tile(uint64_t* tickets, uint64_t key) {
  __shared__ int tile;
  if (threadIdx.x == 0) {
    uint64_t ticket = gridDim.x == 1 ? key : atomicAdd(tickets, 1);
    for (uint64_t seen = ticket + 1; ticket - key >= gridDim.x;) {
      const uint64_t found = atomicCAS(tickets, seen, key + 1);
      if (found == seen) ticket = key;
      else if (found - key < gridDim.x) ticket = atomicAdd(tickets, 1);
      seen = found;
    }
    tile = ticket - key;
  }
  __syncthreads();  // the ticket is drawn
  return tile;
}

__device__ __forceinline__ void post(opframe::Sealed* words, int tile, int64_t key, int64_t sum,
                                     Posted kind) {
  if (threadIdx.x == 0) words[tile].write(uint64_t(sum) << 2 | kind, key);
}

// The sum over the tiles before this one, back to the nearest running sum.
__device__ inline int64_t look_back(const opframe::Sealed* words, int tile, int64_t key) {
  __shared__ uint64_t of_warp[32];
  const int lane = threadIdx.x % 32;
  // The lanes' words as one: their sum as far as the first running sum, and whether there is one.
  const auto join = [lane](uint64_t word) {
    const uint32_t running = __ballot_sync(0xffffffffu, word & RUNNING_SUM);
    const bool counts = !(running & ((1u << lane) - 1));
    return warp_sum(counts ? word >> 2 : 0) << 2 | (running ? RUNNING_SUM : OWN_SUM);
  };
  int64_t sum = 0;
  for (int other = tile - 1 - int(threadIdx.x);; other -= int(blockDim.x)) {
    uint64_t word = join(other < 0 ? RUNNING_SUM : words[other].wait(key));
    __syncthreads();  // the last round's words have been read
    if (lane == 0) of_warp[threadIdx.x / 32] = word;
    __syncthreads();  // every warp's word is written
    word = join(lane < blockDim.x / 32 ? of_warp[lane] : 0);
    sum += word >> 2;
    if (word & RUNNING_SUM) return sum;
  }
}
