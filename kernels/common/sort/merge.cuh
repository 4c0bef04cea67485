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
    // Equal keys precede this one if they are in the earlier run.
    const bool later = place & width;
    const Word most = key - !later;
    const Word *other = memory.keys[side] + ((place ^ width) & -width), *found = other;
#pragma unroll
    for (int step = width / 2; step; step /= 2) found += found[step - 1] <= most ? step : 0;
    const int before = int(found - other) + (*found <= most);
    place = (place & ~width) + (later || key ? before : 0);
  }
  __syncthreads();  // the keys have been read
  memory.items[place] = {key, position};
  __syncthreads();  // the items are in place
  return memory.items;
}
