// The counting sort with 64-bit cursors in global memory, for any number of experts and tokens.
// Four launches count the tiles, scan the columns, scan the columns' totals and place the tokens.
// The table, zero at first, holds a row for each tile, the totals, the starts and a flag.
#include "sort.cuh"

using Count = uint64_t;

// Blocks (t, 0), (t, 1), ... share tile t, so that neighbouring blocks add to different rows.
template <typename Id, typename Size>
__global__ void count_many(Sort<Id, Size> sort, int64_t tile, Count* table) {
  Count* row = table + blockIdx.x * sort.experts;
  const int64_t begin = blockIdx.x * tile, first = begin + blockIdx.y * blockDim.x + threadIdx.x;
  for_each_expert_id(sort, first, begin + tile, gridDim.y * blockDim.x,
                     [&](Id id, int64_t) { atomicAdd(row + id, Count(1)); });
}

// Turns each column into its exclusive sum, with the total below it. A block takes 32 columns,
// and each of its (at most 32) warps a band of rows.
__global__ void __launch_bounds__(kThreads) scan_columns(Count* table, int rows, int64_t experts) {
  __shared__ Count band_totals[32][32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int64_t expert = int64_t(blockIdx.x) * 32 + lane;
  const int band = (rows + warps - 1) / warps, first = warp * band;
  const int last = expert < experts ? min(first + band, rows) : 0;
  Count sum = 0;
#pragma unroll 8
  for (int row = first; row < last; ++row) sum += table[row * experts + expert];
  band_totals[warp][lane] = sum;
  __syncthreads();  // every band's total is written
  sum = 0;
  for (int w = 0; w < warp; ++w) sum += band_totals[w][lane];
  for (int row = first; row < last; ++row) {
    const Count count = table[row * experts + expert];
    table[row * experts + expert] = sum;
    sum += count;
  }
  if (warp == warps - 1 && expert < experts) table[rows * experts + expert] = sum;
}

// Turns the totals into starts. A block scans `span` experts, after adding up those before them.
template <typename Id, typename Size>
__global__ void __launch_bounds__(kThreads)
    scan_experts(Sort<Id, Size> sort, Count* totals, int64_t span) {
  Count* starts = totals + sort.experts;
  unsigned* reported = reinterpret_cast<unsigned*>(starts + sort.experts + 1);
  const int64_t begin = min(blockIdx.x * span, sort.experts), end = min(begin + span, sort.experts);
  Count sum = 0, done;
#pragma unroll 8
  for (int64_t expert = threadIdx.x; expert < begin; expert += kThreads) {
    sum += sort.kept(expert, totals[expert]);
  }
  block_exclusive_sum(sum, done);
  for (int64_t first = begin; first < end; first += kThreads) {
    const int64_t expert = first + threadIdx.x;
    const Count kept = expert < end ? sort.kept(expert, totals[expert]) : 0;
    const Count start = done + block_exclusive_sum(kept, sum);
    done += sum;
    if (expert < end) {
      starts[expert + 1] = start + kept;
      sort.publish(expert, start, kept, reported);
    }
  }
}

// Blocks past the last row have no tokens, and only help to pad `order`.
template <typename Id, typename Size>
__global__ void __launch_bounds__(kThreads)
    place_many(Sort<Id, Size> sort, int64_t tile, Count* table, int rows) {
  place_tile(sort, tile, table + blockIdx.x * sort.experts, table + (rows + 1) * sort.experts);
}
