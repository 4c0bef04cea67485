// A team's sort of a few items in shared memory, by key and then by position.
#pragma once

#include "../../sort/items.cuh"
#include "team.cuh"

// Up to this many, comparing each item with all the others is quicker than a network.
constexpr int MAX_COUNTED = 96;

template <class K> __device__ __forceinline__ bool comes_before(Item<K> a, Item<K> b) {
  if constexpr (sizeof(K) == 4) {
    return (uint64_t(a.key) << 32 | a.position) < (uint64_t(b.key) << 32 | b.position);
  } else {
    return a.key < b.key || (a.key == b.key && uint32_t(a.position) < uint32_t(b.position));
  }
}

// A bitonic network in which every exchange puts the lesser item first, so that the items missing
// up to a power of two would never move, and are left out.
template <int LANES, class K> __device__ __forceinline__ void sort_in_team(Item<K>* items, int count) {
  using Team = ::Team<LANES>;
  for (int run = 1; Team::any(run < count); run *= 2) {
    for (int stride = run; stride > 0; stride /= 2) {
      const int partner = stride == run ? 2 * run - 1 : stride;
      for (int pair = Team::member();; pair += Team::size()) {
        const int i = 2 * pair - (pair & (stride - 1)), j = i ^ partner;
        if (i >= count) break;
        if (j >= count) continue;
        const Item<K> first = items[i], second = items[j];
        if (comes_before(second, first)) items[i] = second, items[j] = first;
      }
      // At strides up to 32, a warp meets only its own items.
      if (stride > 32 || (stride == 1 && run >= 32)) Team::sync();
      else __syncwarp();
    }
  }
  Team::sync();
}

// Calls put(rank, item) for each item. `most` bounds the count of every team.
template <int LANES, class K, class Put>
__device__ __forceinline__ void in_order(Item<K>* items, int count, int most, Put put) {
  if (most > MAX_COUNTED) sort_in_team<LANES>(items, count);
  for (int i = Team<LANES>::member(); i < count; i += Team<LANES>::size()) {
    const Item<K> item = items[i];
    int rank = i;
    if (most <= MAX_COUNTED) {
      rank = 0;
#pragma unroll 4
      for (int j = 0; j < count; ++j) rank += comes_before(items[j], item);
    }
    put(rank, item);
  }
}
