// The stable merge sort of a short row. Its cost does not depend on the keys' length, and it takes
// few launches. In a merge, an item's place is how many come before it in each run: a binary search.
#pragma once

#include "items.cuh"

constexpr int MERGE_THREADS = 1024;  // as in cuda_merge.py

// Sorts the items of the block's first `length` threads, and returns them in shared memory.
template <typename Word>
__device__ __forceinline__ const Item<Word>* sort_in_block(Word key, Word position, int length) {
  __shared__ union {
    Word keys[2][MERGE_THREADS];
    Item<Word> items[MERGE_THREADS];
  } memory;
  // The threads past the end stay past it, as their keys are the largest and they come last.
  if (threadIdx.x >= length) key = ~Word(0);
  int place = threadIdx.x;
#pragma unroll
  for (int width = 1, side = 0; width < MERGE_THREADS; width *= 2, side ^= 1) {
    if (width >= length) break;
    memory.keys[side][place] = key;
    __syncthreads();  // the runs are in place
    const bool later = place & width;
    const Word* other = memory.keys[side] + ((place ^ width) & -width);
    const auto precedes = [=](Word theirs) { return theirs < key || (later && theirs == key); };
    int before = 0;
#pragma unroll
    for (int step = width / 2; step; step /= 2) before += precedes(other[before + step - 1]) ? step : 0;
    place = (place & ~width) + before + precedes(other[before]);
  }
  __syncthreads();  // the keys have been read
  memory.items[place] = {key, position};
  __syncthreads();  // the items are in place
  return memory.items;
}
