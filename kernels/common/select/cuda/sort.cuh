// A team's sort of a few items in shared memory, by key and then by position.
#pragma once

#include "../../sort/items.cuh"
#include "held.cuh"

// Items are ranked by comparing each with the others of its bin. So few need no bins, and if a bin
// has so many, a network is quicker.
constexpr int MAX_UNBINNED = 24, MAX_IN_BIN = 96;

template <class K> __device__ __forceinline__ bool comes_before(Item<K> a, Item<K> b) {
  if constexpr (sizeof(K) == 4) {
    return (uint64_t(a.key) << 32 | a.position) < (uint64_t(b.key) << 32 | b.position);
  } else {
    return a.key < b.key || (a.key == b.key && uint32_t(a.position) < uint32_t(b.position));
  }
}

// A bitonic network in which every exchange puts the lesser item first, so that the items missing
// up to a power of two would never move, and are left out.
template <int LANES, class K>
__device__ __forceinline__ void sort_in_team(Item<K>* items, int count) {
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

// Copies the items over the held keys in the order of their bins, and leaves each bin's end in it.
// Returns false, with the items where they were, if a bin has too many.
template <class K, int LANES>
__device__ __forceinline__ bool deal_to_bins(const Held<K, LANES>& held, const Item<K>* items,
                                             int count, Bins<K> cut) {
  using Team = ::Team<LANES>;
  for (int i = Team::member(); i < count; i += Team::size()) {
    atomicAdd(held.bins + cut.of(items[i].key), 1u);
  }
  Team::sync();
  auto own = held.own_bins();
  uint32_t sum = 0, most = 0, total;
#pragma unroll
  for (uint32_t& bin : own.v) {
    most = max(most, bin);
    sum += bin;
    bin = sum - bin;
  }
  if (Team::any(Team::max(most) > MAX_IN_BIN)) return false;
  const uint32_t before = Team::exclusive_sum(sum, total);
#pragma unroll
  for (uint32_t& bin : own.v) bin += before;
  held.own_bins() = own;
  Team::sync();
  for (int i = Team::member(); i < count; i += Team::size()) {
    const Item<K> item = items[i];
    reinterpret_cast<Item<K>*>(held.keys)[atomicAdd(held.bins + cut.of(item.key), 1u)] = item;
  }
  Team::sync();
  return true;
}

// Calls put(rank, item) for each item. Their keys are from `low` to `high`. It uses up `held`,
// which must have room for them.
template <class K, int LANES, class Put>
__device__ __forceinline__ void in_order(const Held<K, LANES>& held, Item<K>* items, int count,
                                         K low, K high, Put put) {
  using Team = ::Team<LANES>;
  const Bins<K> cut(low, high, held.bin_count());
  const bool many = Team::any(count > MAX_UNBINNED);
  const bool binned = many && deal_to_bins(held, items, count, cut);
  if (binned) items = reinterpret_cast<Item<K>*>(held.keys);
  else if (many) sort_in_team<LANES>(items, count);
  for (int i = Team::member(); i < count; i += Team::size()) {
    const Item<K> item = items[i];
    int begin = many ? i : 0, end = many ? i : count;
    if (binned) {
      const uint32_t bin = cut.of(item.key);
      begin = bin ? held.bins[bin - 1] : 0, end = held.bins[bin];
    }
    int rank = begin;
#pragma unroll 2
    for (int j = begin; j < end; ++j) rank += comes_before(items[j], item);
    put(rank, item);
  }
}
