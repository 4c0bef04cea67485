// A team's sort of a few items in shared memory, by key and then by position.
#pragma once

#include "../../sort/items.cuh"
#include "held.cuh"

// Items are ranked by comparing each with the others of its bin. So few need no bins, and if a bin
// has so many, merging is quicker.
constexpr int MAX_UNBINNED = 24, MAX_IN_BIN = 112;
// A thread writes this many items of a merge. It is odd, so that the threads use all the banks.
constexpr int PART = 5;

template <class K> __device__ __forceinline__ bool comes_before(Item<K> a, Item<K> b) {
  if constexpr (sizeof(K) == 4) {
    return (uint64_t(a.key) << 32 | a.position) < (uint64_t(b.key) << 32 | b.position);
  } else {
    return a.key < b.key || (a.key == b.key && uint32_t(a.position) < uint32_t(b.position));
  }
}

template <class K>
__device__ __forceinline__ int count_before(Item<K> item, const Item<K>* items, int begin,
                                            int end) {
  int before = 0;
#pragma unroll 2
  for (int i = begin; i < end; ++i) before += comes_before(items[i], item);
  return before;
}

// Writes the `size` items from place `first` on of the merge of from[a:b] and from[b:end].
template <class K>
__device__ __forceinline__ void merge_part(const Item<K>* from, int a, int b, int end, int first,
                                           int size, Item<K>* to) {
  // Those before it are from[a:i] and from[b:j], where i + j is known.
  const int sum = first + b;
  int i = max(a, sum - end), most = min(first, b);
  while (i < most) {
    const int middle = (i + most) / 2;
    if (comes_before(from[middle], from[sum - 1 - middle])) i = middle + 1;
    else most = middle;
  }
  int j = sum - i;
  Item<K> left = from[min(i, end - 1)], right = from[min(j, end - 1)];
  for (int place = first; place < first + size; ++place) {
    const bool takes_left = j == end || (i < b && comes_before(left, right));
    to[place] = takes_left ? left : right;
    const Item<K> next = from[min(takes_left ? ++i : ++j, end - 1)];
    if (takes_left) left = next;
    else right = next;
  }
}

// A merge sort between `items` and `spare`. Returns the one that has the result.
template <int LANES, class K>
__device__ __forceinline__ Item<K>* merge_sort(Item<K>* items, Item<K>* spare, int count) {
  using Team = ::Team<LANES>;
  for (int i = Team::member(); i < count; i += Team::size()) {
    const int first = i - i % PART;
    spare[first + count_before(items[i], items, first, min(first + PART, count))] = items[i];
  }
  Team::sync();
  Item<K>* from = spare;
  Item<K>* to = items;
  for (int parts = 1; Team::any(parts * PART < count); parts *= 2) {
    for (int part = Team::member(); part * PART < count; part += Team::size()) {
      const int a = (part & ~(2 * parts - 1)) * PART, b = min(a + parts * PART, count);
      const int end = min(b + parts * PART, count), first = part * PART;
      merge_part(from, a, b, end, first, min(PART, count - first), to);
    }
    Team::sync();
    Item<K>* merged = to;
    to = from, from = merged;
  }
  return from;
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
  Item<K>* spare = reinterpret_cast<Item<K>*>(held.keys);
  if (many) items = binned ? spare : merge_sort<LANES>(items, spare, count);
  for (int i = Team::member(); i < count; i += Team::size()) {
    const Item<K> item = items[i];
    int begin = many ? i : 0, end = many ? i : count;
    if (binned) {
      const uint32_t bin = cut.of(item.key);
      begin = bin ? held.bins[bin - 1] : 0, end = held.bins[bin];
    }
    put(begin + count_before(item, items, begin, end), item);
  }
}
