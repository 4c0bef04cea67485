// Long rows, step 2: cut the hashes into ranges whose entries fit in a table in shared memory. A
// range is a short stretch of every dump; a block adds those up and keeps the best key it sees.
// The number of ranges follows from the number of entries, so the host need not know the data.
#include "long_rows.cuh"

// Entries that a thread loads at once.
constexpr int ITEMS = 4;
// A table that needs more probes than this is as good as full.
constexpr int MOST_PROBES = 512;

// `size` entries of a dump from its `begin`th on, wrapping round as its table's probes did.
struct Stretch {
  int64_t dump_first;
  uint32_t dump_size, begin, size;

  __device__ Stretch piece(uint32_t i, uint32_t pieces) const {
    const uint32_t from = size * i / pieces;
    return {dump_first, dump_size, begin + from, size * (i + 1) / pieces - from};
  }

  // With the warp's stretches laid end to end, and this lane's ending at `end`: the ith entry.
  __device__ int64_t entry_of_warp(uint32_t i, uint32_t end) const {
    int lane = 0;
#pragma unroll
    for (int step = 16; step > 0; step /= 2) {
      if (__shfl_sync(ALL_LANES, end, lane + step - 1) <= i) lane += step;
    }
    const uint32_t at = i + __shfl_sync(ALL_LANES, begin + size - end, lane);
    const uint32_t wrapped = at - __shfl_sync(ALL_LANES, dump_size, lane);
    return __shfl_sync(ALL_LANES, dump_first, lane) + min(at, wrapped);
  }
};

// The keys whose homes are `low` to `high` lie from `low` to the first empty slot from `high` on.
__device__ __forceinline__ Stretch find_stretch(const Dumps& dumps, uint32_t dump, uint32_t slots,
                                                uint32_t low, uint32_t high) {
  // The three loads go out together. An unused dump's index is noise, which its size of 0 cancels.
  const Extent extent = dumps.extents[dump];
  const uint32_t size = extent.size, begin = dumps.index_word(dump, low / 32).rank(low % 32);
  uint32_t word = high / 32, wrapped = 0;
  IndexWord last = dumps.index_word(dump, word);
  uint32_t empty = size == 0 ? 1 : ~last.occupied & (~0u << high % 32);
  while (empty == 0) {
    if (++word == slots / 32) word = 0, wrapped = size;
    last = dumps.index_word(dump, word);
    empty = ~last.occupied;
  }
  return {extent.first, size, begin, min(last.rank(__ffs(empty) - 1) + wrapped - begin, size)};
}

// Adds each count that is not 0 to its key's. False if the table is full. A sum on its way up never
// exceeds the key's total, so `best` may consider them all.
template <typename T, typename Count>
__device__ __forceinline__ bool add_entries(const Table<T, 1, Count>& table,
                                            const Key<T> (&keys)[ITEMS],
                                            const uint32_t (&counts)[ITEMS],
                                            Tally<T, Count>& best) {
  Key<T> seen[ITEMS];
  uint32_t slots[ITEMS];
  bool fits = true;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    slots[i] = table.home(keys[i]);
    seen[i] = counts[i] != 0 ? table.claim(slots[i], keys[i]) : keys[i];
  }
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
#pragma unroll 1
    for (int probes = 0; probes < MOST_PROBES; ++probes) {
      const bool taken = table.is_taken(seen[i], keys[i]);
      if (!__any_sync(ALL_LANES, taken)) break;  // as one, for the reason given in Table::insert
      if (taken) seen[i] = table.claim(slots[i] = table.after(slots[i]), keys[i]);
    }
    fits &= !table.is_taken(seen[i], keys[i]);
  }
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if (counts[i] != 0 && fits) {
      best.consider(atomicAdd(&table.counts[slots[i]], Count(counts[i])) + counts[i], keys[i]);
    }
  }
  return fits;
}

// Adds up a row's entries whose hashes are `low` to `high`. False if they did not fit.
template <typename T, typename Count, typename Hash>
__device__ __forceinline__ bool merge_range(const Scratch<T>& scratch, int64_t number,
                                            uint32_t dumps, Hash low, Hash high,
                                            const Table<T, 1, Count>& table,
                                            Tally<T, Count>& best) {
  table.clear_keys();
  table.clear_counts();
  __syncthreads();  // the table is empty

  // Few stretches are cut in pieces, so that every warp has its share.
  const uint32_t lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const uint32_t pieces = max(1u, blockDim.x / max(dumps, 1u));
  const uint32_t share = (dumps * pieces + warps - 1) / warps;
  const uint32_t stop = min(share * (warp + 1), dumps * pieces);
  bool fits = true;
  for (uint32_t first = share * warp; first < stop && fits; first += 32) {
    Stretch stretch = {};
    if (const uint32_t own = first + lane; own < stop) {
      const uint32_t slots = scratch.slots;
      stretch = find_stretch(scratch.dumps_of(number), own / pieces, slots, home_of(low, slots),
                             home_of(high, slots))
                    .piece(own % pieces, pieces);
    }
    const uint32_t end = opframe::warp_inclusive_sum(stretch.size), total = __shfl_sync(ALL_LANES, end, 31);
    for (uint32_t start = 0; start < total && fits; start += 32 * ITEMS) {
      Key<T> keys[ITEMS];
      uint32_t counts[ITEMS];
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        const int64_t entry = stretch.entry_of_warp(min(start + i * 32 + lane, total - 1), end);
        keys[i] = scratch.keys[entry];
        counts[i] = scratch.counts[entry];
      }
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        const bool outside = Hash(hash_of(keys[i], scratch.seed) - low) > Hash(high - low);
        if (outside || start + i * 32 + lane >= total) counts[i] = 0;
      }
      fits = __all_sync(ALL_LANES, add_entries(table, keys, counts, best));
    }
  }
  return __syncthreads_and(fits);  // every thread is done with the table
}

// `seed` differs from the dumps', under which a range's keys would all have much the same home.
template <typename T, typename Count>
__global__ void __launch_bounds__(1024, 1)
    long_merge(const Scratch<T> scratch, uint32_t most_slots, uint32_t range_entries,
               uint64_t seed) {
  using Hash = opframe::key_t<T>;
  const uint32_t parts = scratch.parts, number = blockIdx.x / uint32_t(scratch.mergers);
  const uint32_t merger = blockIdx.x % uint32_t(scratch.mergers);
  uint64_t entries = 0, tops = 0;
  uint32_t part_dumps = 0;
  for (uint32_t i = threadIdx.x % 32; i < parts; i += 32) {
    const Part part = scratch.counted[number * scratch.parts + i];
    entries += part.entries;
    tops += part.tops;
    part_dumps = max(part_dumps, part.dumps);
  }
  entries = opframe::warp_sum(entries);
  const uint32_t dumps = opframe::warp_max(part_dumps) * parts;
  if (dumps == 0) return;
  // A block is worth its start only if it has an entry for each thread.
  const uint32_t mergers = min(uint64_t(scratch.mergers), entries / blockDim.x + 1);
  if (merger >= mergers) {
    if (threadIdx.x == 0) scratch.tallies[blockIdx.x] = Tally<T, uint64_t>::none();
    return;
  }
  const uint32_t ranges = (entries / (uint64_t(range_entries) * mergers) + 1) * mergers;
  const auto bound = [&](uint32_t range) {
    return Hash(range < ranges ? range * (~0u / ranges) : 0) << (8 * sizeof(Hash) - 32);
  };
  // A quarter full is sparse enough, and a small table is quick to clear.
  const Table<T, 1, Count> table(min(most_slots, uint32_t(entries / ranges / 8 + 8) * 32), seed);
  Tally<T, Count> best = {Count(opframe::warp_sum(tops)), TOP<T>};

  // Blocks that run together take neighbouring ranges, whose entries share cache lines.
  for (uint32_t range = merger; range < ranges; range += mergers) {
    const Hash last = bound(range + 1) - 1;
    Hash low = bound(range), span = last - low;
    for (bool done = false; !done;) {  // once, unless the range holds far more than its share
      const Hash high = low + min(span, Hash(last - low));
      if (merge_range(scratch, number, dumps, low, high, table, best)) {
        done = high == last;
        low = high + 1;
        span = 2 * span + 1;
      } else {
        span /= 2;
      }
    }
  }
  best = best.best_of_block();
  if (threadIdx.x == 0) scratch.tallies[blockIdx.x] = {best.count, best.key};
}
