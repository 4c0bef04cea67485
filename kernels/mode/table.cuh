// A block's hash table of counts, in shared memory, with linear probing. The key TOP marks an empty
// slot, so it is counted in a spare slot past the end. The hash has a random seed: no input can be
// built to collide, and no result depends on where a key lands.
#pragma once

#include "../common/scan.cuh"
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

// Lies in the block's dynamic shared memory. `slots` is a multiple of 32.
template <typename T, typename Count = uint32_t>
struct Table {
  using K = Key<T>;
  static constexpr K EMPTY = TOP<K>;

  K* keys;
  Count* counts;
  uint32_t slots;
  uint64_t seed;

  __device__ Table(uint32_t slots, uint64_t seed)
      : keys(opframe::shared<K>()), counts(reinterpret_cast<Count*>(keys + slots)), slots(slots),
        seed(seed) {}

  __device__ void clear_keys() const { fill(keys, EMPTY); }

  // `padding` is how many of the keys to come lie past the row's end, and so must not count.
  __device__ void clear_counts(Count padding = 0) const {
    fill(counts, Count(0));
    if (threadIdx.x == 0) counts[spare()] = -padding;
  }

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

  // Counts N keys from each thread of the block, leaving their slots in `slot`, and adds the number
  // of new keys to `inserted`. The table must have room for them all. Keys are looked up before any
  // is inserted, since lanes can read one slot at once but must take turns to claim it.
  template <int N>
  __device__ void add(const K (&key)[N], uint32_t (&slot)[N], uint32_t* inserted) const {
    K seen[N];
    bool any_new = false;
#pragma unroll
    for (int i = 0; i < N; ++i) seen[i] = keys[slot[i] = home(key[i])];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      while (is_taken(seen[i], key[i])) seen[i] = keys[slot[i] = after(slot[i])];
      any_new |= seen[i] != key[i];
    }
    __syncthreads();  // the lookups are over
    if (__any_sync(ALL_LANES, any_new)) {
      uint32_t claimed = 0;
#pragma unroll
      for (int i = 0; i < N; ++i) claimed += insert(key[i], slot[i], seen[i] != key[i]);
      claimed = warp_sum(claimed);
      if (threadIdx.x % 32 == 0) atomicAdd(inserted, claimed);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (key[i] == EMPTY) slot[i] = spare();
      atomicAdd(&counts[slot[i]], 1u);
    }
    __syncthreads();  // the counts are complete
  }

  // The count of `key`, which `add` put in `slot`. That of NaN is 0.
  __device__ uint32_t count(K key, uint32_t slot) const {
    const uint32_t found = counts[slot];
    return opframe::is_floating<T> && key == EMPTY ? 0 : found;
  }

 private:
  // Every lane calls this. Where `key` is missing, moves `slot` on to one that holds it; true if
  // this lane put it there. Neighbours with one key, as in sorted data, leave it to the first.
  __device__ bool insert(K key, uint32_t& slot, bool missing) const {
    const uint32_t lane = threadIdx.x % 32;
    const bool leads = __shfl_up_sync(ALL_LANES, key, 1) != key || lane == 0;
    K seen = leads && missing ? claim(slot, key) : key;
    // The warp loops as one: lanes that leave a loop of atomics apart are slow to rejoin.
    while (__any_sync(ALL_LANES, is_taken(seen, key))) {
      if (is_taken(seen, key)) seen = claim(slot = after(slot), key);
    }
    const uint32_t leaders = __ballot_sync(ALL_LANES, leads) << (31 - lane);
    slot = __shfl_sync(ALL_LANES, slot, lane - __clz(leaders));
    return seen != key;
  }

  template <typename V>
  __device__ void fill(V* array, V value) const {
    constexpr int WIDTH = 16 / sizeof(V);
    opframe::Pack<V, WIDTH> pack;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) pack.v[i] = value;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < slots / WIDTH; i += blockDim.x) {
      reinterpret_cast<opframe::Pack<V, WIDTH>*>(array)[i] = pack;
    }
  }
};
