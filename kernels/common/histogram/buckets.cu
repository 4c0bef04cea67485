// A histogram with many bins and many elements, at twice the memory traffic of one pass and several
// times the speed of atomics on the table. A bucket is `width` neighbouring bins. The first kernel
// groups each tile of x by bucket; in the second, a block counts one bucket in shared memory.
#include "../scan.cuh"
#include "window.cuh"

constexpr int GROUP_THREADS = 512, MAX_BUCKETS = 2 * GROUP_THREADS;
// Elements move to and from a grouped tile this many at a time.
constexpr int PACK = 8;

// Where element i of a tile waits in shared memory. Each row of 128 bytes has its own order of 16-byte
// pieces, as buckets of equal size would otherwise all start at one bank.
template <class E> __device__ __forceinline__ uint32_t staged(uint32_t i) {
  constexpr uint32_t PIECE_BITS = 7 * 16 / sizeof(E);
  return i ^ ((i >> 3 ^ i >> 6) & PIECE_BITS);
}

// For each tile, `keys` gets the ids' places in their buckets and `moved` the weights, grouped by
// bucket, and `starts` gets buckets + 1 offsets into them. Only `span` bins from `first_bin` count.
// Each bucket's number of elements is added to `loads`.
template <class T, class W, bool WEIGHTED, int ITEMS>
__global__ void __launch_bounds__(GROUP_THREADS, 2)
    group_by_bucket(const T* x, const W* weights, int64_t n, int64_t bins, Reply reply,
                    opframe::Verdict* verdict, uint32_t first_bin, uint32_t span, uint32_t width,
                    int buckets, uint16_t* keys, W* moved, uint16_t* starts, uint64_t* loads) {
  using Id = IdOf<T>;
  constexpr int TILE = GROUP_THREADS * ITEMS;
  constexpr uint32_t LEFT_OUT = ~0u;
  __shared__ uint32_t counts[MAX_BUCKETS];
  uint16_t* tile_keys = opframe::shared<uint16_t>();
  W* tile_weights = reinterpret_cast<W*>(tile_keys + TILE);
  // Exact for a width from 2^11 to 2^16, and an id below 2^26.
  const uint32_t reciprocal = ((uint64_t(1) << 42) + width - 1) / width;
  auto bucket_of = [&](uint32_t id) { return __umulhi(id, reciprocal) >> 10; };
  Largest<T> largest(x, bins, reply);
  uint32_t elements[2] = {};
  uint32_t* mine = counts + 2 * threadIdx.x;

  for (int64_t tile = blockIdx.x; tile * TILE < n; tile += gridDim.x) {
    const int64_t base = tile * TILE;
    // This thread's elements are GROUP_THREADS apart, and those below `left` exist.
    const int left = min(int64_t(TILE), n - base) - threadIdx.x;
    const T* tile_x = x + base + threadIdx.x;
    uint32_t ids[ITEMS], ranks[ITEMS];
    Id loaded[ITEMS], top = 0;
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) loaded[k] = k * GROUP_THREADS < left ? id_of(tile_x[k * GROUP_THREADS]) : 0;
    mine[0] = mine[1] = 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      top = max(top, loaded[k]);
      const bool kept = k * GROUP_THREADS < left && Id(loaded[k] - first_bin) < span;
      ids[k] = loaded[k] - first_bin;
      ranks[k] = kept ? atomicAdd(counts + bucket_of(ids[k]), 1) : LEFT_OUT;
    }
    if (largest.meet(top)) largest.list(base + threadIdx.x, min(base + TILE, n), GROUP_THREADS);
    __syncthreads();

    uint32_t kept, start = block_exclusive_sum(mine[0] + mine[1], kept);
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const uint32_t count = mine[j], bucket = 2 * threadIdx.x + j;
      if (bucket < buckets) starts[tile * (buckets + 1) + bucket] = start;
      mine[j] = start;
      start += count;
      elements[j] += count;
    }
    if (threadIdx.x == 0) starts[tile * (buckets + 1) + buckets] = kept;
    __syncthreads();

#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      if (ranks[k] == LEFT_OUT) continue;
      ranks[k] += counts[bucket_of(ids[k])];
      tile_keys[staged<uint16_t>(ranks[k])] = ids[k] - bucket_of(ids[k]) * width;
    }
    if constexpr (WEIGHTED) {
      W values[ITEMS];
#pragma unroll
      for (int k = 0; k < ITEMS; ++k)
        if (ranks[k] != LEFT_OUT) values[k] = weights[base + threadIdx.x + k * GROUP_THREADS];
#pragma unroll
      for (int k = 0; k < ITEMS; ++k)
        if (ranks[k] != LEFT_OUT) tile_weights[staged<W>(ranks[k])] = values[k];
    }
    __syncthreads();

    auto write_out = [&](auto* to, const auto* from) {
      for (uint32_t i = threadIdx.x; i < TILE * sizeof(*from) / 16; i += GROUP_THREADS)
        reinterpret_cast<uint4*>(to + base)[i] = reinterpret_cast<const uint4*>(from)[staged<uint4>(i)];
    };
    write_out(keys, tile_keys);
    if constexpr (WEIGHTED) write_out(moved, tile_weights);
  }
  for (int j = 0; j < 2; ++j)
    if (elements[j]) atomicAdd(loads + 2 * threadIdx.x + j, uint64_t(elements[j]));
  largest.publish(verdict);
}

// A part of a tile with this many packs would keep one warp busy while the others wait, as when x is
// sorted. So it is put on a list for the whole block. launch.py leaves room for the list.
constexpr uint32_t MIN_LISTED_PACKS = 64, MAX_LISTED = 256;

// The elements of one bucket in one tile.
struct Part {
  uint32_t tile, start, end;
  __device__ uint32_t packs() const { return start < end ? (end + PACK - 1) / PACK - start / PACK : 0; }
};

// Each lane brings a part. Their packs are numbered in a row, and the lanes take those from
// `first_pack`, `step` apart. Each goes to use(its part, where it starts in the tile). Warps stay
// together, so a lane with none gets an empty part.
template <class Use>
__device__ __forceinline__ void deal_packs(Part own, uint32_t first_pack, uint32_t step, Use use) {
  const uint32_t through = warp_inclusive_sum(own.packs()), before = through - own.packs();
  const uint32_t packs = __shfl_sync(~0u, through, 31);
  for (uint32_t pack = first_pack; pack - threadIdx.x % 32 < packs; pack += step) {
    uint32_t owner = 0;  // The last lane with no more than `pack` packs before its own.
#pragma unroll
    for (int stride = 16; stride; stride /= 2)
      if (__shfl_sync(~0u, before, owner + stride) <= pack) owner += stride;
    const uint32_t ends = __shfl_sync(~0u, own.start | own.end << 16, owner), start = ends & 0xffff;
    const uint32_t i = (start / PACK + pack - __shfl_sync(~0u, before, owner)) * PACK;
    const Part part = {__shfl_sync(~0u, own.tile, owner), start, ends >> 16};
    use(pack < packs ? part : Part{}, pack < packs ? i : 0);
  }
}

// A bucket gets a block for each `quota` of its elements. Their warps share out the tiles, and each
// looks up the bucket's part of 32 at a time. Shared memory has `room` for that many sums.
template <class W, int SUM>
__global__ void __launch_bounds__(MAX_BUCKETS)
    count_buckets(const uint16_t* keys, const W* moved, const uint16_t* starts,
                  const uint64_t* loads, int64_t n, int tile_size, uint32_t first_bin,
                  uint32_t width, uint32_t room, int buckets, int64_t quota,
                  const Exponents* exponents, Total<SUM>* table, int64_t bins) {
  __shared__ struct { uint32_t bucket, share, shares, listed; } job;
  __shared__ uint32_t listed_tiles[MAX_LISTED];
  int blocks;
  const int shares = threadIdx.x < buckets ? (loads[threadIdx.x] + quota - 1) / quota : 0;
  const int share = int(blockIdx.x) - block_exclusive_sum(shares, blocks);
  if (blockIdx.x >= blocks) return;
  if (0 <= share && share < shares) job = {threadIdx.x, uint32_t(share), uint32_t(shares), 0};
  Window<SUM> window;
  window.open(0, width, 0, 0);
  __syncthreads();

  // The tiles lie in rows of one for each of the bucket's warps.
  const uint32_t first = first_bin + job.bucket * width, lane = threadIdx.x % 32;
  const uint32_t warps = blockDim.x / 32 * job.shares, warp = threadIdx.x / 32 * job.shares + job.share;
  const uint32_t tiles = (n + tile_size - 1) / tile_size;
  auto part_of = [&](uint32_t tile) {
    const uint16_t* at = starts + int64_t(tile) * (buckets + 1) + job.bucket;
    return tile < tiles ? Part{tile, at[0], at[1]} : Part{};
  };
  auto part_in = [&](uint32_t row) { return part_of(row * warps + rotate(warp, warps, row)); };
  Part next = part_in(lane);
  if constexpr (SUM == FLOAT) {
    // The sample is of tiles far apart, which every block of the bucket reads.
    const Part part = part_of(sample_position(threadIdx.x, tiles));
    const uint32_t i = part.start + threadIdx.x % max(part.end - part.start, 1u);
    const uint16_t* key = keys + int64_t(part.tile) * tile_size + i;
    window.copy_busy_bins(part.packs() ? *key : NO_ID<uint32_t>, room);
  }

  const Scale scale(exponents, n, bins);
  Run<SUM, uint32_t> run;  // Of whole ids, which `scale` goes by.
  auto add = [&](uint32_t id, Partial<SUM> term, bool carefully) { window.add(id - first, term, carefully); };
  auto add_pack = [&](Part part, uint32_t i) {
    const int64_t at = int64_t(part.tile) * tile_size + i;
    const auto loaded = load_pack<PACK>(keys + at, true);
    auto key = [&](int j) { return i + j - part.start < part.end - part.start ? loaded.v[j] : width; };
    if constexpr (is_weighted<SUM>) {
      const auto terms = load_pack<PACK>(moved + at, true);
      auto add_all = [&](bool carefully) {
#pragma unroll
        for (int j = 0; j < PACK; ++j) run.extend(first + key(j), terms.v[j], scale, add, carefully);
      };
      const uint32_t glimpsed[] = {key(PACK / 2 - 1), key(PACK / 2)};
      if (window.needs_care(glimpsed)) add_all(true);
      else add_all(false);
    } else {
#pragma unroll
      for (int j = 0; j < PACK; ++j)
        if (i + j - part.start < part.end - part.start) atomicAdd(window.partial + swizzle(loaded.v[j]), 1u);
    }
  };

  for (uint32_t row = 0; row * warps < tiles; row += 32) {
    Part own = next;
    next = part_in(row + 32 + lane);
    if (own.packs() >= MIN_LISTED_PACKS) {
      const uint32_t place = atomicAdd(&job.listed, 1);
      if (place < MAX_LISTED) listed_tiles[place] = own.tile, own = {};
    }
    deal_packs(own, lane, 32, add_pack);
  }
  __syncthreads();
  const uint32_t listed = min(job.listed, MAX_LISTED);
  for (uint32_t i = lane; i - lane < listed; i += 32)
    deal_packs(part_of(i < listed ? listed_tiles[i] : tiles), threadIdx.x, blockDim.x, add_pack);
  if constexpr (is_weighted<SUM>) add(run.id, run.sum, SUM == FLOAT);
  __syncthreads();
  window.add_to(table + first);
}
