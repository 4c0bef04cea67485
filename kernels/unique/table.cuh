// A table in global memory with a slot for each distinct key. It is hashed, or else dense: then a
// key's slot is its distance from `base`, and the slots are in order. Among hashed keys 0 stands for
// none, so slot 0, which is where the key 0 hashes to, is kept for that key.
#pragma once

#include "../common/hash.cuh"

// As cuda_fill.py packs it. All is zeros at first. `Word` holds the length of x.
template <typename Key, typename Word>
struct Table {
  Key* keys;     // null if dense
  Word* counts;  // not 0 in slot 0 or a dense one that is in use; later perhaps 1 + the rank
  Word* firsts;  // complemented; null if not wanted
  uint64_t base, seed;
  int bits, probes, counted;

  // Finds the slots of the hashed keys whose bits are set in `pending`, all at once so that their
  // reads overlap. With TAKE, a key that has no slot takes one. Bits stay pending if so many
  // `probes` find no room.
  template <bool TAKE, int N>
  __device__ __forceinline__ void find(const Key (&sought)[N], uint32_t (&slots)[N],
                                       uint32_t& pending) const {
#pragma unroll
    for (int k = 0; k < N; ++k) slots[k] = hash_of(sought[k], seed);
#pragma unroll 1
    for (int probe = 0; pending && probe < probes; ++probe) {
      Key held[N];
#pragma unroll
      for (int k = 0; k < N; ++k) {
        const Key* slot = keys + (slots[k] >> (32 - bits));
        held[k] = !(pending >> k & 1) ? sought[k] : TAKE ? __ldcg(slot) : __ldg(slot);
      }
      pending = 0;
#pragma unroll
      for (int k = 0; k < N; ++k) {
        // A key that is there costs no atomic. One that tries learns how it fared at the next probe.
        const uint32_t slot = slots[k] >> (32 - bits);
        const bool found = held[k] == sought[k], vacant = TAKE && held[k] == 0 && slot != 0;
        if (vacant && !found) atomicCAS(keys + slot, Key(0), sought[k]);
        if (!vacant && !found) slots[k] = slots[k] * 0x2c9277b5u + 0x3c6ef35fu;
        pending |= !found << k;
      }
    }
#pragma unroll
    for (int k = 0; k < N; ++k) slots[k] >>= 32 - bits;
  }
};
