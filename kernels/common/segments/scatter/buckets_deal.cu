// The first launch of buckets.cuh. It also checks the ids, finds the exponents and lists the jobs.
#include "../../prefetch.cuh"
#include "../routes.cuh"
#include "buckets.cuh"
#include "extent.cuh"

// As in cuda_buckets.py. A thread keeps the counts of OWN neighbouring buckets.
constexpr int OWN = 2, MAX_LINE = OWN * THREADS;
using Counts = opframe::Pack<uint32_t, OWN>;

// Whole rows of one slab. Each thread has ITEMS of their items, THREADS apart.
template <typename Id, int ITEMS>
struct Tile {
  const Routes<Id>& routes;
  uint32_t slab, first_row, size, inverse;

  // Slabs take turns, so that they find the ids in the cache.
  __device__ Tile(const Routes<Id>& routes, uint32_t outer, uint32_t number) : routes(routes) {
    const uint32_t width = routes.width, rows = ITEMS * THREADS / width;
    slab = number % outer, first_row = number / outer * rows;
    size = min(uint32_t(routes.length) - first_row, rows) * width;
    inverse = ((1u << 31) + width - 1) / width;
  }

  __device__ int64_t first_item() const { return (slab * routes.length + first_row) * routes.width; }
  __device__ bool has(int k) const { return k * THREADS < int(size - threadIdx.x); }
  __device__ uint32_t row(int k) const { return __umulhi(2 * (k * THREADS + threadIdx.x), inverse); }

  // An item that is not there, or has a bad id, gets the cell `nowhere`.
  __device__ void find_cells(uint32_t nowhere, uint32_t (&cells)[ITEMS]) const {
    const Id* ids = routes.ids + first_row;
    const uint32_t slots = routes.slots, width = routes.width;
    const auto cell_of = [&](int k, uint32_t slot) {
      return ((slab - row(k)) * width + k * THREADS + threadIdx.x) * slots + slot;
    };
    // Nearly always all the items but the last are there, and each id is its slot.
    if (has(ITEMS - 2)) {
      uint32_t high_bits = 0, largest = 0;
#pragma unroll
      for (int k = 0; k < ITEMS; ++k) {
        const bool exists = k < ITEMS - 1 || has(k);
        const uint64_t id = ids[exists ? row(k) : 0];
        high_bits |= id >> 32, largest = max(largest, uint32_t(id));
        cells[k] = exists ? cell_of(k, id) : nowhere;
      }
      if (!high_bits && largest < slots) return;
    }
    int bad_row = -1;
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      const uint64_t slot = routes.slot_of(has(k) ? ids[row(k)] : 0);
      if (slot >= slots) bad_row = row(k);
      cells[k] = has(k) && slot < slots ? cell_of(k, slot) : nowhere;
    }
    if (bad_row >= 0) routes.report(ids[bad_row]);
  }
};

// Counts the items in their buckets, and gives each the count before it. Atomics on one address take
// turns, so where the ids look sorted, one lane counts for a warp that is all in one bucket.
template <int ITEMS>
__device__ __forceinline__ void rank_items(const Buckets& buckets, uint32_t* counts,
                                           const uint32_t (&cells)[ITEMS], uint32_t (&ranks)[ITEMS]) {
  const auto is_alike = [&](int k) {
    const uint32_t bucket = buckets.of(cells[k]);
    return __all_sync(~0u, bucket == __shfl_sync(~0u, bucket, 0));
  };
  if (!is_alike(0) && !is_alike(ITEMS - 1)) {
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) ranks[k] = atomicAdd(counts + buckets.of(cells[k]), 1u);
    return;
  }
  const uint32_t lane = threadIdx.x % 32;
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    // The other lanes add to spare counts, which costs less than a branch.
    const bool alike = is_alike(k);
    const uint32_t counted = alike && lane ? MAX_LINE + lane : buckets.of(cells[k]);
    const uint32_t before = atomicAdd(counts + counted, alike ? 32 : 1);
    ranks[k] = __shfl_sync(~0u, before, alike ? 0 : lane) + (alike ? lane : 0);
  }
}

// Where an item waits in shared memory. Eight stay together, and are moved aside because buckets of
// equal size would otherwise all start at one bank.
__device__ __forceinline__ uint32_t staged(uint32_t i) { return i ^ (i >> 3 & 56); }

template <int ITEMS, typename E>
__device__ __forceinline__ void write_out(E* to, const E* from) {
  constexpr int PIECE = sizeof(E) == 1 ? 8 : 16 / sizeof(E);
  using Piece = opframe::Pack<E, PIECE>;
#pragma unroll
  for (int k = 0; k < ITEMS / PIECE; ++k) {
    const uint32_t i = (k * THREADS + threadIdx.x) * PIECE;
    *reinterpret_cast<Piece*>(to + i) = *reinterpret_cast<const Piece*>(from + staged(i));
  }
}

// A bucket gets a job for each `quota` of its items. Every thread of one block calls.
__device__ __forceinline__ void list_jobs(const Buckets& buckets, int common_top) {
  const uint32_t first = OWN * threadIdx.x;
  uint32_t shares[OWN] = {}, ranges = 0, shared_jobs = 0;
#pragma unroll
  for (int j = 0; j < OWN; ++j) {
    if (first + j < buckets.count) shares[j] = (max(buckets.loads[first + j], 1u) - 1) / buckets.quota + 1;
    if (shares[j] > 1) ++ranges, shared_jobs += shares[j];
  }
  uint32_t all, before = opframe::block_exclusive_sum(ranges << 16 | shared_jobs, all);
  uint16_t range = before >> 16, job = before;
  const uint16_t all_ranges = all >> 16, all_shared = all;
#pragma unroll
  for (int j = 0; j < OWN; ++j) {
    const uint16_t bucket = first + j, count = shares[j];
    if (count == 1) buckets.jobs[all_shared + bucket - range] = {bucket, 0, 1, 0};
    if (count <= 1) continue;
    for (uint16_t share = 0; share < count; ++share) buckets.jobs[job++] = {bucket, share, count, range};
    ++range;
  }
  if (threadIdx.x == 0) *buckets.summary = {gridDim.x, all_shared + buckets.count - all_ranges, all_shared, common_top};
}

// `routes` gives the width in items. V is 1 for extremes.
template <typename T, int POOL, int V, typename Id, int ITEMS>
__global__ void __launch_bounds__(THREADS)
    deal_to_buckets(const __grid_constant__ Routes<Id> routes, const opframe::Pack<T, V>* __restrict__ values,
                    const T* __restrict__ base, uint32_t outer, Buckets buckets, Exponents* exponents) {
  using Sum = Term<T, POOL>;
  using M = Moved<T, POOL, V>;
  using Given = opframe::Pack<T, V>;
  __shared__ alignas(Counts) uint32_t counts[MAX_LINE + 32];
  uint16_t* places = opframe::shared<uint16_t>();
  M* moved = reinterpret_cast<M*>(places + ITEMS * THREADS);
  Counts &own_counts = reinterpret_cast<Counts*>(counts)[threadIdx.x], loads{};
  Extent<T> extent;
  if constexpr (Sum::SCALED) extent.meet_base(base, buckets.cells * V);

  for (uint32_t number = blockIdx.x; number < buckets.tiles; number += gridDim.x) {
    const Tile<Id, ITEMS> tile(routes, outer, number);
    const Given* source = values + tile.first_item();
    uint32_t cells[ITEMS], ranks[ITEMS];
    tile.find_cells(buckets.nowhere, cells);
    // The values wait in the cache, which fetches 64 bytes at a time, until there are registers for them.
    constexpr int FETCHED = 64 / sizeof(Given);
    if (threadIdx.x * FETCHED < tile.size) prefetch_to_l2(source + threadIdx.x * FETCHED);
    own_counts = {};
    __syncthreads();  // the counts are clear, and the last tile is written
    rank_items(buckets, counts, cells, ranks);
    __syncthreads();  // the tile is counted

    const Counts counted = own_counts;
    uint32_t total, start = opframe::block_exclusive_sum(counted.v[0] + counted.v[1], total);
    loads.v[0] += counted.v[0], loads.v[1] += counted.v[1];
    own_counts = {start, start + counted.v[0]};
    if (OWN * threadIdx.x < buckets.line) {
      auto* line = reinterpret_cast<opframe::Pack<uint16_t, OWN>*>(buckets.starts + int64_t(number) * buckets.line);
      line[threadIdx.x] = {uint16_t(start), uint16_t(start + counted.v[0])};
    }
    __syncthreads();  // the counts have become starts

    // Adding this zero has the compiler work each bucket out again, for want of registers to keep it in.
    Buckets again = buckets;
    again.factor += total - ITEMS * THREADS;
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) ranks[k] = staged(ranks[k] + counts[again.of(cells[k])]);
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) places[ranks[k]] = cells[k];
    Given loaded[ITEMS];
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) loaded[k] = tile.has(k) ? (source + threadIdx.x)[k * THREADS] : Given{};
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      if constexpr (Sum::SCALED) for (const T value : loaded[k].v) extent.meet(value);
      if constexpr (Sum::EXTREME) moved[ranks[k]] = {Sum::rank(loaded[k].v[0], tile.first_row + tile.row(k))};
      else moved[ranks[k]] = loaded[k];
    }
    __syncthreads();  // the tile is grouped
    const int64_t first = int64_t(number) * ITEMS * THREADS;
    write_out<ITEMS>(buckets.places + first, places);
    write_out<ITEMS>(static_cast<M*>(buckets.moved) + first, moved);
  }

#pragma unroll
  for (int j = 0; j < OWN; ++j) {
    if (loads.v[j]) atomicAdd(buckets.loads + OWN * threadIdx.x + j, loads.v[j]);
  }
  if constexpr (Sum::SCALED) extent.publish(exponents);
  if (!is_last_block(&buckets.summary->dealers_done, gridDim.x)) return;
  list_jobs(buckets, Sum::SCALED ? Scale<T>::common_top(exponents, gridDim.x, routes.length) : 0);
}
