// A sorting network over keys in one thread's registers. Its time does not depend on them.
#pragma once

template <typename K>
__device__ __forceinline__ void order(K& low, K& high) {
  const bool swap = high < low;
  const K least = swap ? high : low;
  high = swap ? low : high;
  low = least;
}

// Batcher's odd-even merge of the sorted halves of keys[FIRST:FIRST + SIZE:STEP]. SIZE is a power
// of two; keys past N would be the largest and never move, so their comparisons are left out.
template <int FIRST, int SIZE, int STEP, typename K, int N>
__device__ __forceinline__ void merge_halves(K (&keys)[N]) {
  if constexpr (2 * STEP < SIZE) {
    merge_halves<FIRST, SIZE, 2 * STEP>(keys);
    merge_halves<FIRST + STEP, SIZE, 2 * STEP>(keys);
#pragma unroll
    for (int i = FIRST + STEP; i + STEP < FIRST + SIZE; i += 2 * STEP) {
      if (i + STEP < N) order(keys[i], keys[i + STEP]);
    }
  } else if constexpr (FIRST + STEP < N) {
    order(keys[FIRST], keys[FIRST + STEP]);
  }
}

// Sorts keys[FIRST:FIRST + SIZE], where SIZE is a power of two.
template <int FIRST, int SIZE, typename K, int N>
__device__ __forceinline__ void sort_in_thread(K (&keys)[N]) {
  if constexpr (SIZE > 1) {
    sort_in_thread<FIRST, SIZE / 2>(keys);
    sort_in_thread<FIRST + SIZE / 2, SIZE / 2>(keys);
    merge_halves<FIRST, SIZE, 1>(keys);
  }
}
