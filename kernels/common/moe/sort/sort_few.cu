// The counting sort for as many experts as a block can keep cursors for in shared memory. Each block
// works out the offsets for itself, from a table of every tile's counts, or with no table by counting
// all the ids: then the sort is one launch. Word is an unsigned integer that holds the number of ids.
#include "sort_tile.cuh"

// The words of a ByExpert that has room for one more than the experts, as in sort_cuda.py.
__device__ __forceinline__ int words_for(int experts) { return (experts | 31) + 1; }

// table[tile][expert] = how many of the tile's tokens the expert has. Takes one ByExpert.
template <typename Id, typename Size, typename Word>
__global__ void __launch_bounds__(kThreads) count_few(Sort<Id, Size> sort, int64_t tile, Word* table) {
  const ByExpert<Word> counts{opframe::shared<Word>()};
  const int experts = sort.experts;
  for (int expert = threadIdx.x; expert < experts; expert += kThreads) counts[expert] = 0;
  __syncthreads();  // the counts are clear
  const int64_t begin = blockIdx.x * tile;
  for_each_expert_id(sort, begin, begin + tile, [&](Id id, int64_t) { atomicAdd(&counts[id], 1); });
  __syncthreads();  // the tile is counted
  for (int expert = threadIdx.x; expert < experts; expert += kThreads) {
    table[blockIdx.x * experts + expert] = counts[expert];
  }
}

// Adds up the table's columns: over the tiles before this one, and over the rest. With fewer experts
// than threads, groups of threads share out the rows.
template <typename Word>
__device__ __forceinline__ void sum_table(const Word* table, int experts, ByExpert<Word> earlier,
                                          ByExpert<Word> later) {
  const int groups = min(max(kThreads / experts, 1), int(gridDim.x));
  for (int column = threadIdx.x; column < groups * experts; column += kThreads) {
    const int expert = column % experts;
    Word before = 0, total = 0;
#pragma unroll 16
    for (int tile = column / experts; tile < gridDim.x; tile += groups) {
      const Word count = table[tile * experts + expert];
      before += tile < blockIdx.x ? count : 0;
      total += count;
    }
    atomicAdd(&earlier[expert], before);
    atomicAdd(&later[expert], total - before);
  }
}

// `table` may be null. Takes two ByExperts.
template <typename Id, typename Size, typename Word>
__global__ void __launch_bounds__(kThreads)
    place_few(Sort<Id, Size> sort, int64_t tile, const Word* table) {
  __shared__ unsigned reported;
  const int experts = sort.experts;
  // Until the scan, `starts` counts the tokens of this tile and the later ones.
  const ByExpert<Word> cursors{opframe::shared<Word>()}, starts{cursors.words + words_for(experts)};
  for (int i = threadIdx.x; i < 2 * words_for(experts); i += kThreads) cursors.words[i] = 0;
  if (threadIdx.x == 0) reported = 0;
  __syncthreads();  // the counts are clear
  if (table) {
    sum_table(table, experts, cursors, starts);
  } else {
    const int64_t begin = blockIdx.x * tile;
    for_each_expert_id(sort, 0, sort.n,
                       [&](Id id, int64_t i) { atomicAdd(&(i < begin ? cursors : starts)[id], 1); });
  }
  __syncthreads();  // everything is counted

  // A thread scans a stretch of experts.
  const int stretch = (experts + kThreads - 1) / kThreads;
  const int first = threadIdx.x * stretch, stop = min(first + stretch, experts);
  Word sum = 0, total;
  for (int expert = first; expert < stop; ++expert) {
    sum += starts[expert] = sort.kept(expert, cursors[expert] + starts[expert]);
  }
  Word start = block_exclusive_sum(sum, total);
  for (int expert = first; expert < stop; ++expert) {
    const Word kept = starts[expert];
    starts[expert] = start;
    start += kept;
  }
  if (threadIdx.x == 0) starts[experts] = total;
  __syncthreads();  // the starts are set
  for (int expert = threadIdx.x; blockIdx.x == 0 && expert < experts; expert += kThreads) {
    sort.publish(expert, starts[expert], starts[expert + 1] - starts[expert], &reported);
  }
  place_tile(sort, tile, cursors, starts);
}
