// Each output finds its source by a binary search among its tile's prefix sums, in shared memory.
// Blocks take equal shares of a line on which each tile counts for its own length and then for its
// outputs, so neither one huge count nor a long stretch of zeros falls to a single block.
#include "../common/scan.cuh"
#include "tile.cuh"

// out[j] = x[source of j], or with no x the source itself. If the counts add up to less than
// `rows`, which is an error, the last source fills the rest.
template <typename T, typename Count>
__global__ void __launch_bounds__(THREADS)
    expand(const T* __restrict__ x, const Count* __restrict__ repeats, int64_t length,
           const int64_t* __restrict__ offsets, T* __restrict__ out, int64_t rows) {
  __shared__ int ends[TILE];  // counted from this block's first output in the tile
  const int64_t tiles = (length + TILE - 1) / TILE;
  const auto start_of = [=](int64_t t) { return t < tiles ? min(offsets[t], rows) : rows; };
  const int64_t share = (rows + tiles * TILE + gridDim.x - 1) / gridDim.x;
  const int64_t low = blockIdx.x * share, high = low + share;

  int64_t tile = 0;  // the last that starts at or before `low`
  for (int64_t above = tiles; above - tile > 1;) {
    const int64_t middle = (tile + above) / 2;
    (start_of(middle) + middle * TILE <= low ? tile : above) = middle;
  }

  for (; tile < tiles; ++tile) {
    const int64_t start = start_of(tile), passed = (tile + 1) * TILE;
    if (start + passed >= high) break;
    const int64_t first = max(start, low - passed), stop = min(start_of(tile + 1), high - passed);
    if (first >= stop) continue;

    int64_t counts[PER_THREAD], sum = 0, total;
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) {
      const int64_t i = tile * TILE + threadIdx.x * PER_THREAD + k;
      sum += counts[k] = i < length ? clamped(repeats[i]) : 0;
    }
    // The scan's syncs also end the reads of the last tile's ends.
    int64_t end = start - first + block_exclusive_sum(sum, total);
    const int size = stop - first;
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) {
      end += counts[k];
      ends[threadIdx.x * PER_THREAD + k] = max(min(end, int64_t(size)), int64_t(0));
    }
    __syncthreads();  // the ends are written

    const int last_source = min(length - tile * TILE, int64_t(TILE)) - 1;
    int value_end = 0;
    T value;
    for (int j = threadIdx.x; j < size; j += THREADS) {
      if (j >= value_end) {
        int ended = 0;
#pragma unroll
        for (int step = TILE / 2; step > 0; step /= 2) {
          if (ends[ended + step - 1] <= j) ended += step;
        }
        const int64_t source = tile * TILE + min(ended, last_source);
        value = x ? x[source] : T(source), value_end = ends[ended];
      }
      out[first + j] = value;
    }
  }
}
