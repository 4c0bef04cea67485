// The counting sort with its cursors in shared memory, for at most one expert per thread.
// A block takes a tile of 32 segments. It works out the offsets for itself, from a table of every
// tile's counts, or with no table by counting all the ids again: then the sort is one launch.
#include "../scan.cuh"
#include "sort.cuh"

constexpr int kWarps = 32, kThreads = 32 * kWarps;

// table[tile][expert] = how many of the tile's tokens the expert has.
template <typename Id, typename Size>
__global__ void __launch_bounds__(kThreads)
    count_tiles(Sort<Id, Size> sort, int64_t segment, unsigned* table) {
  __shared__ unsigned counts[kThreads];
  counts[threadIdx.x] = 0;
  __syncthreads();  // the counts are clear
  const int64_t tile = kWarps * segment, begin = blockIdx.x * tile;
  for_each_expert_id(sort, begin + threadIdx.x, begin + tile, kThreads,
                     [&](Id id, int64_t) { atomicAdd(counts + id, 1u); });
  __syncthreads();  // the tile is counted
  const int expert = threadIdx.x;
  if (expert < sort.experts) table[blockIdx.x * sort.experts + expert] = counts[expert];
}

// Adds up the table's columns: over the tiles before this one, and over all.
__device__ __forceinline__ void sum_table(const unsigned* table, int experts, unsigned* earlier,
                                          unsigned* totals) {
  const int groups = kThreads / experts, group = threadIdx.x / experts;
  const int expert = threadIdx.x % experts;
  if (group >= groups || group >= gridDim.x) return;
  unsigned before = 0, total = 0;
#pragma unroll 16
  for (int tile = group; tile < gridDim.x; tile += groups) {
    const unsigned count = table[tile * experts + expert];
    before += tile < blockIdx.x ? count : 0;
    total += count;
  }
  atomicAdd(earlier + expert, before);
  atomicAdd(totals + expert, total);
}

// Shared memory holds (kWarps + 2) * experts + 1 counts.
template <typename Id, typename Size>
__global__ void __launch_bounds__(kThreads)
    place_tiles(Sort<Id, Size> sort, int64_t segment, const unsigned* table) {
  const int experts = sort.experts, warp = threadIdx.x / 32;
  unsigned* cursors = opframe::shared<unsigned>();  // [warp][expert]
  unsigned* earlier = cursors + kWarps * experts;   // tokens in earlier tiles
  unsigned* starts = earlier + experts;             // tokens in all tiles, until they are scanned
  __shared__ unsigned reported;
  if (threadIdx.x == 0) reported = 0;
  for (int i = threadIdx.x; i < (kWarps + 2) * experts; i += kThreads) cursors[i] = 0;
  __syncthreads();  // the counts are clear

  const int64_t tile_begin = blockIdx.x * kWarps * segment, begin = tile_begin + warp * segment;
  unsigned* own = cursors + warp * experts;
  for_each_expert_id(sort, begin + threadIdx.x % 32, begin + segment, 32,
                     [&](Id id, int64_t) { atomicAdd(own + id, 1u); });
  if (table) {
    sum_table(table, experts, earlier, starts);
  } else {
    for_each_expert_id(sort, threadIdx.x, sort.n, kThreads, [&](Id id, int64_t i) {
      atomicAdd((i < tile_begin ? earlier : starts) + id, 1u);
    });
  }
  __syncthreads();  // everything is counted

  const int expert = threadIdx.x;
  unsigned kept = 0, total;
  if (expert < experts) {
    unsigned rank = earlier[expert];
    kept = sort.kept(expert, starts[expert] + (table ? 0 : rank));
#pragma unroll
    for (int w = 0; w < kWarps; ++w) {
      const unsigned count = cursors[w * experts + expert];
      cursors[w * experts + expert] = rank;
      rank += count;
    }
  }
  const unsigned start = block_exclusive_sum(kept, total);
  if (expert < experts) starts[expert] = start;
  if (expert == 0) starts[experts] = total;
  __syncthreads();  // the cursors and starts are set

  if (blockIdx.x == 0 && expert < experts) sort.publish(expert, start, kept, &reported);
  place_segment<4>(sort, begin, segment, own, starts);
  sort.pad_order(total);
}
