// The counting sort with its cursors in shared memory, for at most one expert per thread.
// Each block works out the offsets for itself, from a table of every tile's counts, or with no
// table by counting all the ids: then the sort is one launch.
#include "sort.cuh"

// table[tile][expert] = how many of the tile's tokens the expert has.
template <typename Id, typename Size>
__global__ void __launch_bounds__(kThreads)
    count_few(Sort<Id, Size> sort, int64_t tile, unsigned* table) {
  __shared__ unsigned counts[kThreads];
  counts[threadIdx.x] = 0;
  __syncthreads();  // the counts are clear
  const int64_t begin = blockIdx.x * tile;
  for_each_expert_id(sort, begin + threadIdx.x, begin + tile, kThreads,
                     [&](Id id, int64_t) { atomicAdd(counts + id, 1u); });
  __syncthreads();  // the tile is counted
  const int expert = threadIdx.x;
  if (expert < sort.experts) table[blockIdx.x * sort.experts + expert] = counts[expert];
}

// Adds up the table's columns: over the tiles before this one, and over the rest.
__device__ __forceinline__ void sum_table(const unsigned* table, int experts, unsigned* earlier,
                                          unsigned* later) {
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
  atomicAdd(later + expert, total - before);
}

template <typename Id, typename Size>
__global__ void __launch_bounds__(kThreads)
    place_few(Sort<Id, Size> sort, int64_t tile, const unsigned* table) {
  // Until the scan, `starts` counts the tokens of this tile and the later ones.
  __shared__ unsigned cursors[kThreads], starts[kThreads + 1], reported;
  const int expert = threadIdx.x;
  cursors[expert] = starts[expert] = 0;
  if (expert == 0) reported = 0;
  __syncthreads();  // the counts are clear
  if (table) {
    sum_table(table, sort.experts, cursors, starts);
  } else {
    const int64_t begin = blockIdx.x * tile;
    for_each_expert_id(sort, threadIdx.x, sort.n, kThreads, [&](Id id, int64_t i) {
      atomicAdd((i < begin ? cursors : starts) + id, 1u);
    });
  }
  __syncthreads();  // everything is counted

  const bool exists = expert < sort.experts;
  const unsigned kept = exists ? sort.kept(expert, cursors[expert] + starts[expert]) : 0;
  unsigned total;
  starts[expert] = block_exclusive_sum(kept, total);
  if (expert == 0) starts[kThreads] = total;
  __syncthreads();  // the starts are set
  if (blockIdx.x == 0 && exists) sort.publish(expert, starts[expert], kept, &reported);
  place_tile(sort, tile, cursors, starts);
}
