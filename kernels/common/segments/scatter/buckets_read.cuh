// Reads a job's items back from the tiles. Each thread lists the bucket's part of one tile, and the
// warps then get as many packs of the list each, however the items are spread.
#pragma once

#include <opframe/block.cuh>

#include "buckets.cuh"

// A bucket's items in one tile, by their numbers among all items.
struct alignas(8) Part {
  uint32_t begin, length;

  __device__ uint32_t packs() const { return length ? (begin % PACK + length + PACK - 1) / PACK : 0; }
};

// The parts that are not empty, and the packs before each. Past the last, that is NO_PACK.
constexpr uint32_t NO_PACK = ~0u >> 1;
__shared__ Part listed_parts[THREADS];
__shared__ uint32_t packs_before[THREADS + 64];

// A pack, as whole words: taking it apart sooner would wait for its loads.
template <typename M>
struct Items {
  opframe::Pack<uint32_t, PACK / 2> places;
  opframe::Pack<uint32_t, PACK * sizeof(M) / 4> moved;
  uint32_t offset, length;  // item j is the bucket's if offset + j < length
};

// Calls use(items) with the listed packs [begin, end), one to a lane. Every lane of a warp calls.
template <typename M, typename Use>
__device__ __forceinline__ void for_each_listed(const Buckets& buckets, uint32_t begin, uint32_t end, Use use) {
  const uint32_t lane = threadIdx.x % 32;
  uint32_t owner = 0;  // the part that has lane 0's pack
  for (int stride = 32; stride; stride /= 32) {
    owner += (__popc(__ballot_sync(~0u, packs_before[owner + lane * stride] <= begin)) - 1) * stride;
  }
  // Each round uses what the one before has loaded.
  Items<M> next{};
#pragma unroll 1
  for (uint32_t first = begin; first < end + 32; first += 32) {
    const Items<M> items = next;
    // Bit i says that a part starts with the pack after lane i's.
    const uint32_t ahead = packs_before[owner + 1 + lane] - first - 1;
    const uint32_t starts = opframe::warp_sum(ahead < 32 ? 1u << ahead : 0);
    const uint32_t own = owner + __popc(starts & ((1u << lane) - 1));
    owner += __popc(starts);
    const bool exists = first + lane < end;
    const Part part = exists ? listed_parts[own] : Part{};
    const uint32_t pack = exists ? part.begin / PACK + first + lane - packs_before[own] : 0;
    next = {reinterpret_cast<const decltype(next.places)*>(buckets.places)[pack],
            static_cast<const decltype(next.moved)*>(buckets.moved)[pack], pack * PACK - part.begin, part.length};
    if (first > begin) use(items);
  }
}

// Calls visit(place, moved, is_own) for the job's items, and for some of other buckets. A place is a
// cell's number in its bucket. Every thread of the block calls, and they meet before the first visit.
template <typename M, typename Visit>
__device__ __forceinline__ void for_each_item(const Buckets& buckets, Job job, Visit visit) {
  const uint32_t first_cell = buckets.first_cell(job.bucket), lanes = job.shares * THREADS;
  const auto use = [&](const Items<M>& items) {
    const auto moved = opframe::bit_cast<opframe::Pack<M, PACK>>(items.moved);
#pragma unroll
    for (int j = 0; j < PACK; ++j) {
      const uint32_t place = (items.places.v[j / 2] >> j % 2 * 16) - first_cell & 0xffff;
      visit(place, moved.v[j], items.offset + j < items.length);
    }
  };
  // Each round lists the parts that the one before has looked up.
  uint32_t start = 0, end = 0;
  for (uint32_t first_tile = 0; first_tile < buckets.tiles + THREADS; first_tile += THREADS) {
    const uint32_t tile = first_tile + threadIdx.x;
    const Part part{(tile - THREADS) * buckets.tile_size + start, end - start};
    const uint16_t* starts = buckets.starts + int64_t(tile) * buckets.line + job.bucket;
    start = tile < buckets.tiles ? starts[0] : 0, end = tile < buckets.tiles ? starts[1] : 0;
    if (!first_tile) continue;

    uint64_t all;
    const uint64_t before = opframe::block_exclusive_sum(uint64_t(part.length > 0) << 32 | part.packs(), all);
    const uint32_t parts = all >> 32, packs = all;
    if (part.length) listed_parts[before >> 32] = part, packs_before[before >> 32] = before;
    for (uint32_t i = parts + threadIdx.x; i < THREADS + 64; i += THREADS) packs_before[i] = NO_PACK;
    __syncthreads();  // the parts are listed
    const uint32_t each = (packs + lanes - 1) / lanes * 32, begin = (threadIdx.x / 32 * job.shares + job.share) * each;
    if (begin < packs) for_each_listed<M>(buckets, begin, min(begin + each, packs), use);
  }
}
