// A table in global memory with a slot for each distinct key. It is hashed, or else dense: then a
// key's slot is its distance from `base`, and the slots are in order. Among hashed keys 0 stands for
// none, so slot 0, which is where the key 0 hashes to, is kept for that key.
#pragma once

#include "../common/hash.cuh"

constexpr int MAX_PROBES = 48;

// As cuda_table.py packs it. All is zeros at first. `Word` holds the length of x.
template <typename Key, typename Word>
struct Table {
  Key* keys;     // null if dense
  Word* counts;  // not 0 in a slot that is in use; of a hashed table, later the key's rank
  Word* firsts;  // complemented; null if not wanted
  uint64_t base, seed;
  int bits, counted;

  // Finds the slots of the hashed keys whose bits are set in `pending`, all at once so that their
  // reads overlap. With TAKE, a key that has no slot takes one, which is then in use.
  // Bits stay pending if the table has no room.
  template <bool TAKE, int N>
  __device__ __forceinline__ void find(const Key (&sought)[N], uint32_t (&slots)[N],
                                           uint32_t& pending) const {
#pragma unroll
    for (int k = 0; k < N; ++k) slots[k] = hash_of(sought[k], seed) >> (32 - bits);
#pragma unroll 1
    for (int probe = 1; pending && probe <= MAX_PROBES; ++probe) {
      Key held[N];
#pragma unroll
      for (int k = 0; k < N; ++k) {
        if (pending >> k & 1) held[k] = keys[slots[k]];
      }
#pragma unroll
      for (int k = 0; k < N; ++k) {
        // A probe reads before it tries an atomic, so a key that is there costs none.
        if (TAKE && pending >> k & 1 && held[k] == 0 && slots[k] != 0) {
          held[k] = atomicCAS(keys + slots[k], Key(0), sought[k]);
          if (!counted) counts[slots[k]] = 1;
        }
      }
#pragma unroll
      for (int k = 0; k < N; ++k) {
        if (!(pending >> k & 1)) continue;
        if (held[k] == sought[k] || (TAKE && held[k] == 0 && slots[k] != 0)) pending ^= 1 << k;
        else slots[k] = (slots[k] + probe) & ((1u << bits) - 1);
      }
    }
  }
};
