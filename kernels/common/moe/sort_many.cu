// The counting sort with 64-bit cursors in global memory, for any number of experts and tokens.
// The table has a row of cursors for each segment, then the experts' starts. Four launches count
// the segments, scan the columns, scan the columns' totals and place the tokens.
#include "../scan.cuh"
#include "sort.cuh"

using Count = uint64_t;

// Blocks (s, 0), (s, 1), ... share segment s, so that neighbouring blocks add to different rows.
template <typename Id, typename Size>
__global__ void count_segments(Sort<Id, Size> sort, int64_t segment, Count* table) {
  Count* row = table + blockIdx.x * sort.experts;
  const int64_t begin = blockIdx.x * segment;
  for_each_expert_id(sort, begin + blockIdx.y * blockDim.x + threadIdx.x, begin + segment,
                     gridDim.y * blockDim.x,
                     [&](Id id, int64_t) { atomicAdd(row + id, Count(1)); });
}

// Turns each column into its exclusive sum, with the total below it. A block takes 32 columns,
// and each of its (at most 32) warps a band of rows.
__global__ void __launch_bounds__(1024) scan_columns(Count* table, int rows, int64_t experts) {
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

// One block turns the experts' totals into their starts. In each round a warp takes 32 * Batch
// experts in a row, so that the block scans only once for all of them.
template <typename Id, typename Size>
__global__ void __launch_bounds__(1024) scan_experts(Sort<Id, Size> sort, Count* starts) {
  constexpr int Batch = 8;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  Count done = 0;
  __shared__ unsigned reported;
  if (threadIdx.x == 0) reported = 0;  // the block's scan syncs before it is used
  for (int64_t round = 0; round < sort.experts; round += Batch * blockDim.x) {
    const int64_t first = round + 32 * Batch * warp + lane;
    Count kept[Batch], sum = 0, total;
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      const int64_t expert = first + 32 * b;
      kept[b] = expert < sort.experts ? sort.kept(expert, starts[expert]) : 0;
      sum += kept[b];
    }
    Count start = done + __shfl_sync(0xffffffffu, block_exclusive_sum(sum, total), 0);
    done += total;
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      const int64_t expert = first + 32 * b;
      const Count end = start + warp_inclusive_sum(kept[b]);
      if (expert < sort.experts) {
        starts[expert] = end - kept[b];
        sort.publish(expert, end - kept[b], kept[b], &reported);
      }
      start = __shfl_sync(0xffffffffu, end, 31);
    }
  }
  if (threadIdx.x == 0) starts[sort.experts] = done;
}

// A block is one warp. Those past the last row only help to pad `order`.
template <typename Id, typename Size>
__global__ void __launch_bounds__(32)
    place_segments(Sort<Id, Size> sort, int64_t segment, Count* table, int rows) {
  const Count* starts = table + rows * sort.experts;
  if (blockIdx.x < rows) {
    Count* cursors = table + blockIdx.x * sort.experts;
    place_segment<8>(sort, blockIdx.x * segment, segment, cursors, starts);
  }
  sort.pad_order(starts[sort.experts]);
}
