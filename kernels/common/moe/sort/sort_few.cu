// The counting sort for as many experts as a block can keep cursors for in shared memory. Each block
// works out the offsets for itself, from a table of every tile's counts, or with no table by counting
// all the ids: then the sort is one launch. The unsigned Word holds the number of places.
#include "sort_tile.cuh"

// Where an expert is counted. A hash shuffles each 32 experts among their banks of shared memory, or
// ids at a stride of 32 would all queue for one bank.
__device__ __forceinline__ int counter(unsigned expert) {
  return expert ^ (expert / 32 * 0x9e3779b1u >> 27);
}

// The Words in a row of counters: whole 32s, with room for one more expert. cuda.py agrees.
__device__ __forceinline__ int row_length(int experts) { return (experts | 31) + 1; }

// Moves each expert's count from its counter to its own index.
template <typename Word>
__device__ __forceinline__ void unshuffle(Word* counts, int experts) {
  for (int expert = threadIdx.x; expert < row_length(experts); expert += kThreads) {
    counts[expert] = __shfl_sync(0xffffffffu, counts[expert], counter(expert) % 32);
  }
}

// table[tile][expert] = how many of the tile's tokens the expert has. Takes a shared row.
template <typename Id, bool OTHER, typename Word>
__global__ void __launch_bounds__(kThreads) count_few(Sort<Id, OTHER> sort, int64_t tile, Word* table) {
  Word* counts = opframe::shared<Word>();
  const int experts = sort.experts;
  for (int expert = threadIdx.x; expert < experts; expert += kThreads) counts[counter(expert)] = 0;
  __syncthreads();  // the counts are clear
  const int64_t begin = blockIdx.x * tile;
  for_each_expert_id(sort, begin, begin + tile,
                     [&](int id, int64_t) { atomicAdd(counts + counter(id), 1); });
  __syncthreads();  // the tile is counted
  for (int expert = threadIdx.x; expert < experts; expert += kThreads) {
    table[blockIdx.x * experts + expert] = counts[counter(expert)];
  }
}

// Adds up the table's columns: over the tiles before this one, and over the rest. With fewer experts
// than threads, groups of threads share out the rows.
template <typename Word>
__device__ __forceinline__ void sum_table(const Word* table, int experts, Word* earlier, Word* later) {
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
    atomicAdd(earlier + expert, before);
    atomicAdd(later + expert, total - before);
  }
}

// Block e turns column e of the table into its exclusive sum, with the total in one more line.
template <typename Word>
__global__ void __launch_bounds__(kThreads) scan_columns(Word* table, int lines) {
  Word *column = table + blockIdx.x, done = 0, sum;
  for (int line = threadIdx.x; line - int(threadIdx.x) < lines; line += blockDim.x) {
    const Word count = line < lines ? column[line * gridDim.x] : 0;
    const Word before = opframe::block_exclusive_sum(count, sum);
    if (line < lines) column[line * gridDim.x] = done + before;
    done += sum;
  }
  if (threadIdx.x == 0) column[lines * gridDim.x] = done;
}

// `table` may be null. If it is `scanned`, scan_columns has added it up. Takes two shared rows, and
// with padding a third.
template <typename Id, bool OTHER, typename Word>
__global__ void __launch_bounds__(kThreads)
    place_few(Sort<Id, OTHER> sort, int64_t tile, const Word* table, bool scanned) {
  __shared__ unsigned reported;
  const int experts = sort.experts;
  // Until the scan, `starts` counts the tokens of this tile and the later ones.
  Word *cursors = opframe::shared<Word>(), *starts = cursors + row_length(experts);
  Word* stops = starts + (sort.align > 1 ? row_length(experts) : 1);
  for (int i = threadIdx.x; i < 2 * row_length(experts); i += kThreads) cursors[i] = 0;
  if (threadIdx.x == 0) reported = 0;
  __syncthreads();  // the counts are clear
  if (scanned) {
#pragma unroll 4
    for (int expert = threadIdx.x; expert < experts; expert += kThreads) {
      const Word earlier = table[blockIdx.x * experts + expert];
      starts[expert] = table[gridDim.x * experts + expert] - earlier;
      cursors[expert] = earlier;
    }
  } else if (table) {
    sum_table(table, experts, cursors, starts);
  } else {
    const int64_t begin = blockIdx.x * tile;
    for_each_expert_id(sort, 0, sort.n, [&](int id, int64_t i) {
      atomicAdd((i < begin ? cursors : starts) + counter(id), 1);
    });
    __syncthreads();  // the counters are final
    unshuffle(cursors, experts);
    unshuffle(starts, experts);
  }
  __syncthreads();  // everything is counted

  // A thread scans a stretch of experts. An odd length keeps a warp's threads in different banks.
  const int stretch = (experts + kThreads - 1) / kThreads | 1;
  const int first = threadIdx.x * stretch, stop = min(first + stretch, experts);
  Word sum = 0, total;
  for (int expert = first; expert < stop; ++expert) {
    const Word count = sort.kept(expert, cursors[expert] + starts[expert]);
    if (sort.align > 1) stops[expert] = count;
    sum += starts[expert] = sort.padded(count);
  }
  Word start = block_exclusive_sum(sum, total);
  for (int expert = first; expert < stop; ++expert) {
    const Word places = starts[expert];
    starts[expert] = start;
    if (sort.align > 1) stops[expert] += start;
    start += places;
  }
  if (threadIdx.x == 0) starts[experts] = total;
  __syncthreads();  // the starts are set
  for (int expert = threadIdx.x; blockIdx.x == 0 && expert < experts; expert += kThreads) {
    sort.publish(expert, starts[expert], stops[expert] - starts[expert], &reported);
  }
  place_tile(sort, tile, cursors, starts, stops);
  sort.pad_order(starts[experts], starts, [=](Word expert) { return stops[expert]; });
}
