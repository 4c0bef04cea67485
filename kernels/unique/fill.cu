// Enters every element in the table. A block keeps the first keys that it meets in shared memory,
// and enters each of those once, at its end. It starts with a sample, so that the commonest keys are
// among them in any order of the data.
#include "../common/stream.cuh"
#include "elements.cuh"
#include "table.cuh"

// The keys at the start of shared memory. Nearly all lie in one of their first two slots, and none
// ever moves. As in the table, slot 0 is the key 0's.
template <typename Key>
struct Cache {
  uint64_t seed;
  int* size;
  int bits, most;  // it takes no more keys than `most`, give or take a few

  __device__ Key* keys() const { return opframe::shared<Key>(); }
  __device__ bool is_full() const { return *static_cast<volatile int*>(size) > most; }

  // The key's slot, if that is one of the two, or else -1. It has no branch.
  __device__ __forceinline__ int find(Key key) const {
    const uint32_t hash = hash_of(key, seed);
    const int first = hash >> (32 - bits), second = hash & ((1 << bits) - 1);
    const Key in_first = keys()[first], in_second = in_first == key ? key : keys()[second];
    return in_first == key ? first : in_second == key ? second : -1;
  }
};

// The slot that a key takes or already has, or -1.
template <typename Key>
__device__ __noinline__ int take(Cache<Key> cache, Key key) {
  const uint32_t hash = hash_of(key, cache.seed);
  for (int choice = 0; choice < 5; ++choice) {
    const int slot = choice ? (hash + choice - 1) & ((1 << cache.bits) - 1) : hash >> (32 - cache.bits);
    Key held = static_cast<volatile Key*>(cache.keys())[slot];
    if (held == 0 && slot != 0 && !cache.is_full()) {
      held = atomicCAS(cache.keys() + slot, Key(0), key);
      if (held == 0) held = key, atomicAdd(cache.size, 1);
    }
    if (held == key) return slot;
  }
  return -1;
}

// Enters the keys whose bits are set in `chosen`, and says whether the table had room.
template <typename Key, typename Word, int N, typename Count, typename NotFirst>
__device__ __forceinline__ bool enter(const Table<Key, Word>& table, const Key (&keys)[N],
                                      uint32_t chosen, Count count, NotFirst not_first) {
  uint32_t slots[N], pending = chosen;
  if (table.keys) {
    table.template find<true>(keys, slots, pending);
    if (pending) return false;
  } else {
#pragma unroll
    for (int k = 0; k < N; ++k) slots[k] = keys[k] - table.base;
  }
  // A read costs far less than a write, which most elements can so do without.
  Word held[N];
  if (table.counted) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (chosen >> k & 1) atomicAdd(table.counts + slots[k], count(k));
    }
  } else if (!table.keys) {
#pragma unroll
    for (int k = 0; k < N; ++k) held[k] = chosen >> k & 1 ? __ldcg(table.counts + slots[k]) : 1;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (!held[k]) table.counts[slots[k]] = 1;
    }
  }
  if (table.firsts) {
#pragma unroll
    for (int k = 0; k < N; ++k) held[k] = chosen >> k & 1 ? __ldcg(table.firsts + slots[k]) : 0;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (chosen >> k & 1 && not_first(k) > held[k]) atomicMax(table.firsts + slots[k], not_first(k));
    }
  }
  return true;
}

// The cache has 2^cache_bits slots, of a key and of what the table wants. `overflowed` is set if the
// table is too small, or in a trial if a block meets more than the `most_keys` that it caches.
template <typename Bits, typename Word>
__global__ void __launch_bounds__(THREADS)
    fill_table(Elements<Bits> x, Table<opframe::key_t<Bits>, Word> table, int cache_bits,
               int most_keys, bool is_trial, int64_t* overflowed) {
  using Key = opframe::key_t<Bits>;
  __shared__ int cached;
  __shared__ volatile bool failed;
  const int slots = 1 << cache_bits;
  const Cache<Key> cache{x.seed, &cached, cache_bits, most_keys};
  Word* counts = reinterpret_cast<Word*>(cache.keys() + slots);
  Word* firsts = counts + (table.counted ? slots : 0);
  const auto go_on = [&] { return !failed && !(is_trial && cache.is_full()); };
  const auto stop = [&] { failed = true; };

  prefetch_start(x.x, x.n);
  const Key sample = x.key(random_position(threadIdx.x, x.n, x.seed));
  using Line = opframe::Pack<uint32_t, 4>;
  const Line* end = reinterpret_cast<Line*>(firsts + (table.firsts ? slots : 0));
  for (Line* line = opframe::shared<Line>() + threadIdx.x; line < end; line += THREADS) *line = {};
  if (threadIdx.x == 0) cached = 0, failed = false;
  __syncthreads();  // the cache is clear
  take(cache, sample);
  __syncthreads();  // the sample has had first pick

  uint32_t lowest_slot = 1;
  x.for_each_batch(
      [&](const Key (&keys)[HELD], int64_t first, int count) {
        const auto not_first = [=](int k) { return ~Word(first + k * THREADS); };
        int found[HELD], worst = 0;
        uint32_t missed = 0;
#pragma unroll
        for (int k = 0; k < HELD; ++k) {
          found[k] = cache.find(keys[k]);
          worst = min(worst, found[k]), lowest_slot = min(lowest_slot, uint32_t(found[k]));
        }
        if (__any_sync(0xffffffffu, worst < 0)) {
          const bool full = cache.is_full();
#pragma unroll
          for (int k = 0; k < HELD; ++k) {
            if (found[k] < 0 && !full) found[k] = take(cache, keys[k]);
            __syncwarp();
            missed |= (found[k] < 0) << k;
          }
        }
        if (table.counted) {
#pragma unroll
          for (int k = 0; k < HELD; ++k) {
            if (found[k] >= 0 && k < count) atomicAdd(counts + found[k], Word(1));
          }
        }
        if (table.firsts) {
#pragma unroll
          for (int k = 0; k < HELD; ++k) {
            if (found[k] < 0 || k >= count) continue;
            if (not_first(k) > firsts[found[k]]) atomicMax(firsts + found[k], not_first(k));
          }
        }
        missed &= (1 << count) - 1;
        __syncwarp();
        if (missed && go_on() && !enter(table, keys, missed, [](int) { return Word(1); }, not_first)) stop();
      },
      go_on);

  if (__syncthreads_or(lowest_slot == 0) && threadIdx.x == 0) {
    atomicAdd(table.counts, table.counted ? counts[0] : 1);
    if (table.firsts) atomicMax(table.firsts, firsts[0]);
  }
  for (int first = threadIdx.x; first < slots && go_on(); first += HELD * THREADS) {
    Key keys[HELD];
    uint32_t used = 0;
#pragma unroll
    for (int k = 0; k < HELD; ++k) {
      keys[k] = first + k * THREADS < slots ? cache.keys()[first + k * THREADS] : 0;
      used |= (keys[k] != 0) << k;
    }
    const auto count = [=](int k) { return counts[first + k * THREADS]; };
    if (used && !enter(table, keys, used, count, [=](int k) { return firsts[first + k * THREADS]; })) stop();
  }
  __syncthreads();  // the cache is entered
  if (threadIdx.x == 0 && !go_on()) *overflowed = x.totals->overflowed = 1;
}

// The same for a small dense table, of which shared memory holds a window of `slots` with no keys.
// Each line of the grid reads all of x for a window of its own.
template <typename Bits, typename Word>
__global__ void __launch_bounds__(THREADS)
    fill_windows(Elements<Bits> x, Table<opframe::key_t<Bits>, Word> table, uint32_t slots) {
  Word *counts = opframe::shared<Word>(), *firsts = counts + slots;
  for (int slot = threadIdx.x; slot < (table.firsts ? 2 : 1) * slots; slot += THREADS) counts[slot] = 0;
  __syncthreads();  // the window is clear
  const uint32_t begin = blockIdx.y * slots, base = table.base + begin;
  x.for_each_batch(
      [&](const opframe::key_t<Bits> (&keys)[HELD], int64_t first, int count) {
#pragma unroll
        for (int k = 0; k < HELD; ++k) {
          const uint32_t slot = uint32_t(keys[k]) - base;
          if (k < count && slot < slots) atomicAdd(counts + slot, Word(1));
        }
        if (!table.firsts) return;
#pragma unroll
        for (int k = 0; k < HELD; ++k) {
          const uint32_t slot = uint32_t(keys[k]) - base;
          const Word not_first = ~Word(first + k * THREADS);
          if (k < count && slot < slots && not_first > firsts[slot]) atomicMax(firsts + slot, not_first);
        }
      },
      [] { return true; });
  for (int slot = threadIdx.x; slot < slots; slot += THREADS) {
    if (!counts[slot]) continue;
    atomicAdd(table.counts + begin + slot, counts[slot]);
    if (table.firsts) atomicMax(table.firsts + begin + slot, firsts[slot]);
  }
}
