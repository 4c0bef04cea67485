// A hash that no input can be made to collide in, sets of keys built on it, and random samples.
#pragma once

// 32 bits that depend on all of the key. `seed` is random, as a mailbox's key is.
__device__ __forceinline__ uint32_t hash_of(uint64_t key, uint64_t seed) {
  const uint32_t top = key * (seed | 1) >> 32;
  return (top ^ top >> 15) * 0x9e3779b1u;
}

// The k-th of a series of independent positions in [0, n).
__device__ __forceinline__ int64_t random_position(uint32_t k, int64_t n, uint64_t seed) {
  uint64_t word = seed + k * 0x9e3779b97f4a7c15ull;
  for (int round = 0; round < 2; ++round) word = (word ^ word >> 31) * 0xd6e8feb86659fd93ull;
  return __umul64hi(word, n);
}

// Keys in shared or global memory: 2^bits slots that start as zeros, and one more for the key 0.
template <typename Key>
struct KeySet {
  Key* keys;
  int bits;

  // The key's slot, which it takes if it has none, or -1 if so many `probes` find no room. A probe
  // reads before it tries an atomic, so a key that is there costs none. `taken` is set if this call
  // took the slot.
  __device__ __forceinline__ int insert(Key key, uint32_t hash, int probes, bool& taken) const {
    if (key == 0) return 1 << bits;
    uint32_t slot = hash >> (32 - bits);
#pragma unroll 1
    do {
      Key held = keys[slot];
      if (held == key) return slot;
      if (held == 0) {
        held = atomicCAS(keys + slot, Key(0), key);
        taken = held == 0;
        if (taken || held == key) return slot;
      }
      slot = next(slot, hash);
    } while (--probes);
    return -1;
  }

  // The slot of a key that is in the set.
  __device__ __forceinline__ int find(Key key, uint32_t hash) const {
    if (key == 0) return 1 << bits;
    uint32_t slot = hash >> (32 - bits);
    while (__ldg(keys + slot) != key) slot = next(slot, hash);
    return slot;
  }

  // Each key has its own stride, so that a crowd of taken slots draws no more.
  __device__ uint32_t next(uint32_t slot, uint32_t hash) const {
    return (slot + (hash | 1)) & ((1u << bits) - 1);
  }
};
