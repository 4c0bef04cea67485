// Where each tile of counts starts in the output: a block adds up each tile, and then one block
// takes the prefix sums of those. The counts' own prefix sums are never stored.
#include "../common/scan.cuh"
#include "tile.cuh"

template <typename Count>
__global__ void add_up_tiles(const Count* __restrict__ repeats, int64_t length,
                             int64_t* __restrict__ sums, opframe::Verdict* negative) {
  int64_t lowest = 0;
  for (int64_t tile = blockIdx.x; tile * TILE < length; tile += gridDim.x) {
    int64_t sum = 0, total;
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) {
      const int64_t i = tile * TILE + k * THREADS + threadIdx.x;
      const int64_t count = i < length ? repeats[i] : 0;
      lowest = min(lowest, count);
      sum += clamped(count);
    }
    block_exclusive_sum(sum, total);
    if (threadIdx.x == 0) sums[tile] = clamped(total);
  }
  if (lowest < 0) opframe::report(negative, lowest);
}

// offsets[tiles] becomes the total, which goes to `mailbox` or else must be `rows`.
__global__ void scan_tiles(int64_t* offsets, int64_t tiles, int64_t rows, int64_t* mailbox,
                           opframe::Verdict* wrong_total) {
  const int64_t total = block_exclusive_scan(offsets, tiles, TOO_MANY);
  if (threadIdx.x > 0) return;
  offsets[tiles] = total;
  if (mailbox) *mailbox = total;
  if (!mailbox && total != rows) opframe::report(wrong_total, total, rows);
}
