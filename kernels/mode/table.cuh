// A block's hash table of counts, in shared memory, with linear probing. The key TOP marks an empty
// slot, so it is counted in a spare slot past the end. The hash has a random seed: no input can be
// built to collide, and no result depends on where a key lands.
#pragma once

#include "rows.cuh"

// Mixes a key's bits, one to one, for an odd seed.
template <typename K>
__device__ __forceinline__ opframe::bits_t<K> hash_of(K key, uint64_t seed) {
  using Hash = opframe::bits_t<K>;
  Hash hash = Hash(key) * Hash(seed);
#pragma unroll
  for (int round = 0; round < 2; ++round) {  // after one, some seeds still bunch evenly spaced keys
    hash = (hash ^ hash >> 4 * sizeof(Hash)) * Hash(0x9e3779b97f4a7c15 >> (64 - 8 * sizeof(Hash)));
  }
  return hash;
}

// Where probing starts. It never falls as the hash grows.
template <typename Hash>
__device__ __forceinline__ uint32_t home_of(Hash hash, uint32_t slots) {
  return __umulhi(uint32_t(hash >> (8 * sizeof(Hash) - 32)), slots);
}

// One of WIDTH tables, a row each, in the block's dynamic shared memory: that of the thread's own
// row, unless another is named. `slots` is a multiple of 32.
template <typename T, int WIDTH = 1, typename Count = uint32_t>
struct Table {
  using K = Key<T>;
  static constexpr K EMPTY = TOP<T>;
  // Slots between tables: room for the spare, and a shift to other banks. cuda_table.py has it too.
  static constexpr uint32_t GAP = 4;

  K* keys;
  Count* counts;
  uint32_t slots;
  uint64_t seed;

  __device__ Table(uint32_t slots, uint64_t seed, uint32_t row = Abreast<WIDTH>::row())
      : slots(slots), seed(seed) {
    keys = opframe::shared<K>() + row * (slots + GAP);
    counts = all_counts() + row * (slots + GAP);
  }

  // These clear all of the block's tables.
  __device__ void clear_keys() const { fill(opframe::shared<K>(), EMPTY); }
  __device__ void clear_counts() const { fill(all_counts(), Count(0)); }

  __device__ uint32_t spare() const { return slots; }
  __device__ uint32_t home(K key) const { return home_of(hash_of(key, seed), slots); }
  __device__ uint32_t after(uint32_t slot) const { return min(slot + 1, slot + 1 - slots); }

  // Whether a slot that holds `seen` is some other key's.
  __device__ static bool is_taken(K seen, K key) { return seen != key && seen != EMPTY; }

  // Puts `key` in `slot` if that is empty. Returns what it held.
  __device__ K claim(uint32_t slot, K key) const {
    using Word = opframe::bits_t<K>;
    return K(atomicCAS(reinterpret_cast<Word*>(keys + slot), Word(EMPTY), Word(key)));
  }

  // Sets each key's slot to the one that holds it or, failing that, to an empty one. Returns a bit
  // for each that is missing.
  template <int N>
  __device__ uint32_t look_up(const K (&key)[N], uint32_t (&slot)[N]) const {
    K seen[N];
    uint32_t missing = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) seen[i] = keys[slot[i] = home(key[i])];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      while (is_taken(seen[i], key[i])) seen[i] = keys[slot[i] = after(slot[i])];
      missing |= uint32_t(seen[i] != key[i]) << i;
    }
    return missing;
  }

  // Counts the keys, once the whole block has looked them up, and adds the number of new ones to
  // the row's word of `inserted`. The table must have room for them all. Looking up comes first
  // since lanes can read one slot at once, but must take turns to claim it. With MOSTLY_KNOWN, a
  // vote skips each item that no lane has to insert.
  template <bool MOSTLY_KNOWN = false, int N>
  __device__ void add(const K (&key)[N], uint32_t (&slot)[N], uint32_t missing,
                      uint32_t* inserted) const {
    if (__any_sync(ALL_LANES, missing)) {
      uint32_t claimed = 0;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (MOSTLY_KNOWN && !__any_sync(ALL_LANES, missing >> i & 1)) continue;
        claimed += insert(key[i], slot[i], missing >> i & 1);
      }
      claimed = Abreast<WIDTH>::sum(claimed);
      if (threadIdx.x % 32 < WIDTH) atomicAdd(inserted + Abreast<WIDTH>::row(), claimed);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (key[i] == EMPTY) slot[i] = spare();
      atomicAdd(&counts[slot[i]], 1u);
    }
  }

  // Takes back the count of `padding` keys past the row's end.
  __device__ void discount(uint32_t padding) const {
    if constexpr (!opframe::is_floating<T>) atomicAdd(&counts[spare()], -padding);
  }

  // The count of `key`, which `add` put in `slot`. That of NaN is 0.
  __device__ uint32_t count(K key, uint32_t slot) const {
    const uint32_t found = counts[slot];
    return opframe::is_floating<T> && key == EMPTY ? 0 : found;
  }

 private:
  __device__ Count* all_counts() const {
    return reinterpret_cast<Count*>(opframe::shared<K>() + WIDTH * (slots + GAP));
  }

  // Every lane calls this. Where `key` is missing, moves `slot` on to one that holds it; true if
  // this lane put it there. Neighbours with one key, as in sorted data, leave it to the first.
  __device__ bool insert(K key, uint32_t& slot, bool missing) const {
    constexpr uint32_t EVERY_WIDTHTH_LANE = ALL_LANES / ((1u << WIDTH) - 1) << (WIDTH - 1);
    const uint32_t lane = threadIdx.x % 32;
    const bool leads = __shfl_up_sync(ALL_LANES, key, WIDTH) != key || lane < WIDTH;
    K seen = leads && missing ? claim(slot, key) : key;
    // The warp loops as one: lanes that leave a loop of atomics apart are slow to rejoin.
    while (__any_sync(ALL_LANES, is_taken(seen, key))) {
      if (is_taken(seen, key)) seen = claim(slot = after(slot), key);
    }
    const uint32_t leaders = __ballot_sync(ALL_LANES, leads) << (31 - lane) & EVERY_WIDTHTH_LANE;
    slot = __shfl_sync(ALL_LANES, slot, lane - __clz(leaders));
    return seen != key;
  }

  template <typename V>
  __device__ void fill(V* array, V value) const {
    constexpr int N = 16 / sizeof(V);
    opframe::Pack<V, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.v[i] = value;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < WIDTH * (slots + GAP) / N; i += blockDim.x) {
      reinterpret_cast<opframe::Pack<V, N>*>(array)[i] = pack;
    }
  }
};
