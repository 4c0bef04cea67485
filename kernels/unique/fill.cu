// Enters every element in the table. A block keeps the first keys that it meets in shared memory,
// and enters each of those once, at its end. It starts with a sample, so that the commonest keys are
// among them in any order of the data.
#include "elements.cuh"
#include "table.cuh"

constexpr int CACHE_PROBES = 4, TABLE_PROBES = 32;

// The cache has 2^cache_bits + 2 slots, of a key and of what the table wants. `overflowed` is set if
// the table is too small, or if the sample has fewer than `min_repeats` repeats.
template <typename Bits, typename Word>
__global__ void __launch_bounds__(THREADS, 3)
    fill_table(Elements<Bits> x, Table<opframe::key_t<Bits>, Word> table, int cache_bits,
               int min_repeats, int64_t* overflowed) {
  using Key = opframe::key_t<Bits>;
  const int slots = (1 << cache_bits) + 2;
  const KeySet<Key> cache{opframe::shared<Key>(), cache_bits};
  Word* counts = reinterpret_cast<Word*>(cache.keys + slots);
  Word* firsts = counts + (table.counted ? slots : 0);
  __shared__ volatile bool stopped;

  const Key sample = x.key(random_position(threadIdx.x, x.n, x.seed));
  for (int slot = threadIdx.x; slot < slots; slot += THREADS) {
    cache.keys[slot] = 0;
    if (table.counted) counts[slot] = 0;
    if (table.firsts) firsts[slot] = 0;
  }
  if (threadIdx.x == 0) stopped = false;
  __syncthreads();  // the cache is clear
  bool fresh = false;
  cache.insert(sample, hash_of(sample, x.seed), CACHE_PROBES, fresh);
  if (__syncthreads_count(!fresh) < min_repeats) {
    if (opframe::thread_index() == 0) *overflowed = 1;
    return;
  }

  const auto enter = [&](Key key, uint32_t hash, Word count, Word not_first) {
    bool taken = !table.keys || key == 0;
    const int slot = table.keys ? table.set().insert(key, hash, TABLE_PROBES, taken) : key - table.base;
    if (slot < 0) return void(stopped = true);
    if (table.counted) atomicAdd(table.counts + slot, count);
    else if (taken) table.counts[slot] = 1;
    if (table.firsts) atomicMax(table.firsts + slot, not_first);
  };
  bool met_key_0 = false;
  x.for_each_key(
      [&](Key key, int64_t position) {
        const uint32_t hash = hash_of(key, x.seed);
        const int slot = cache.insert(key, hash, CACHE_PROBES, fresh);
        const Word not_first = ~Word(position);
        met_key_0 |= key == 0;
        if (slot >= 0) {
          if (table.counted) atomicAdd(counts + slot, Word(1));
          if (table.firsts && not_first > firsts[slot]) atomicMax(firsts + slot, not_first);
        } else if (!stopped) {
          enter(key, hash, 1, not_first);
        }
      },
      [&] { return !stopped; });

  met_key_0 = __syncthreads_or(met_key_0);
  for (int slot = threadIdx.x; slot < slots - 1 && !stopped; slot += THREADS) {
    const Key key = cache.keys[slot];
    if (slot == slots - 2 ? !met_key_0 : key == 0) continue;
    enter(key, hash_of(key, x.seed), table.counted ? counts[slot] : 1, table.firsts ? firsts[slot] : 0);
  }
  __syncthreads();  // the cache is entered
  if (threadIdx.x == 0 && stopped) *overflowed = 1;
}
