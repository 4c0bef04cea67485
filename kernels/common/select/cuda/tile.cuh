// What a pass over a long row does with the keys of one tile, for each rank that it looks for.
#pragma once

#include "search.cuh"

template <class T> constexpr int TILE_QUADS = sizeof(T) == 8 ? 2 : 4;  // for each thread

template <class V> __device__ __forceinline__ void lower_in_block(V* least, V value) {
  value = opframe::warp_min(value);
  if (threadIdx.x % 32 == 0) atomicMin(least, value);
}

// Where all the blocks collect a target's keys.
template <class K> struct List {
  uint32_t* count;
  K* keys;
  uint64_t* positions;
};

// A thread's keys of a tile.
template <class T> struct Tile {
  using K = Key<T>;
  static constexpr int SLOTS = THREADS * TILE_QUADS<T> * QUAD;
  Quad<K> quads[TILE_QUADS<T>];
  int64_t start;  // the position of slot 0

  template <class Visit> __device__ __forceinline__ void each(Visit visit) const {
#pragma unroll
    for (int j = 0; j < TILE_QUADS<T> * QUAD; ++j) {
      visit(quads[j / QUAD].v[j % QUAD], (j / QUAD * THREADS + threadIdx.x) * QUAD + j % QUAD);
    }
  }

  // The least key that is `from` or more, less `from`.
  __device__ __forceinline__ K distance_up(K from) const {
    K least = -1;
    each([&](K key, uint32_t) { least = min(least, K(key - from)); });
    return least;
  }

  // The same downwards.
  __device__ __forceinline__ K distance_down(K from) const {
    K least = -1;
    each([&](K key, uint32_t) { least = min(least, K(from - key)); });
    return least;
  }

  __device__ __forceinline__ uint32_t count_lasts(K last) const {
    K greatest = 0;
    uint32_t lasts = 0;
    each([&](K key, uint32_t) { greatest = max(greatest, key); });
    if (greatest == last) each([&](K key, uint32_t) { lasts += key == last; });
    return lasts;
  }

  __device__ __forceinline__ void count(Bins<K> cut, uint32_t* bins) const {
    each([&](K key, uint32_t) {
      const K bin = max(K(key >> cut.shift), cut.base) - cut.base;
      atomicAdd(bins + uint32_t(min(bin, K(BINS - 1))), 1u);
    });
  }

  __device__ __forceinline__ void locate(Target<K>& target) const {
    const K low = target.window.low;
    // A slot before the row has a position past every other.
    const uint32_t lead = start < 0 ? -start : 0;
    uint32_t first = -1;
    each([&](K key, uint32_t slot) { first = min(first, key == low ? slot - lead : ~0u); });
    first = opframe::warp_min(first);
    if (threadIdx.x % 32 == 0 && first < SLOTS) {
      atomicMin(&target.first, uint64_t(start + lead + first));
    }
  }

  __device__ __forceinline__ void collect(const Target<K>& target, List<K> list) const {
    const K low = target.window.low, span = target.window.high - low;
    if (distance_up(low) > span) return;
    uint32_t count = 0;
    each([&](K key, uint32_t) { count += K(key - low) <= span; });
    uint32_t at = atomicAdd(list.count, count);
    each([&](K key, uint32_t slot) {
      if (K(key - low) > span) return;
      list.keys[at] = key;
      list.positions[at++] = start + slot;
    });
  }

  // `target` and `bins` are the block's own.
  __device__ __forceinline__ void take_step(Target<K>& target, bool first_pass, uint32_t* bins,
                                            List<K> list) const {
    if (target.step == COUNT) {
      count(target.bins(), bins);
      if (first_pass) return;
      lower_in_block(&target.above_low, distance_up(target.window.low));
      lower_in_block(&target.below_high, distance_down(target.window.high));
    } else if (target.step != REST) {
      if (target.next_is_outside) lower_in_block(&target.gap, distance_up(target.window.high + 1));
      if (target.step == LOCATE) locate(target);
      else collect(target, list);
    }
  }
};
