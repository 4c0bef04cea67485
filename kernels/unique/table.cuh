// A table in global memory with a slot for each distinct key. It is hashed, or else dense: then a
// key's slot is its distance from `base`, and the slots are in order.
#pragma once

#include "../common/hash.cuh"

// As cuda_table.py packs it. All is zeros at first. `Word` holds the length of x.
template <typename Key, typename Word>
struct Table {
  Key* keys;     // null if dense
  Word* counts;  // not 0 in a slot that is in use; of a hashed table, later the key's rank
  Word* firsts;  // complemented; null if not wanted
  uint64_t base, seed;
  int bits, counted;

  __device__ KeySet<Key> set() const { return {keys, bits}; }
  __device__ int find(Key key) const { return set().find(key, hash_of(key, seed)); }
};
