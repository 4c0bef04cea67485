// Where each tile of counts starts in the output: a warp adds up each tile, and then one block
// takes the prefix sums of those. The counts' own prefix sums are never stored.
#include "../common/scan.cuh"
#include "tile.cuh"

template <typename Count>
__device__ void add_up(const Count* __restrict__ repeats, int64_t length, int64_t* sums,
                       opframe::Verdict* negative) {
  const int lane = threadIdx.x % 32;
  Count lowest = 0;
  for (int64_t tile = opframe::thread_index() / 32; tile * TILE < length;
       tile += opframe::thread_count() / 32) {
    const int size = min(length - tile * TILE, int64_t(TILE));
    int64_t sum = 0;
#pragma unroll 16
    for (int i = lane; i < TILE; i += 32) {
      const Count count = i < size ? repeats[tile * TILE + i] : 0;
      lowest = count < lowest ? count : lowest;
      sum += clamped(count);
    }
    sum = warp_sum(sum);
    if (lane == 0) sums[tile] = clamped(sum);
  }
  if (lowest) opframe::report(negative, lowest);
}

template <typename Count>
__global__ void add_up_tiles(const Count* repeats, int64_t length, int64_t* sums,
                             opframe::Verdict* negative) {
  add_up(repeats, length, sums, negative);
}

// One block, which first adds up the tiles too if it is given `repeats`. offsets[tiles] becomes the
// total, which goes to `mailbox` or else must be `rows`.
template <typename Count>
__global__ void __launch_bounds__(1024)
    scan_tiles(const Count* repeats, int64_t length, int64_t* offsets, opframe::Verdict* negative,
               int64_t* mailbox, int64_t rows, opframe::Verdict* wrong_total) {
  if (repeats) add_up(repeats, length, offsets, negative);
  __syncthreads();  // the sums are written
  const int64_t tiles = (length + TILE - 1) / TILE;
  const int64_t total = block_exclusive_scan(offsets, tiles, TOO_MANY);
  if (threadIdx.x > 0) return;
  offsets[tiles] = total;
  if (mailbox) *mailbox = total;
  if (!mailbox && total != rows) opframe::report(wrong_total, total, rows);
}
