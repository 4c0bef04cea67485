// Copies rows that lie along a middle axis into rows that are contiguous, through tiles in shared
// memory so that both the reads and the writes are coalesced.
constexpr int THREADS = 256, TILE_BITS = 12, TILE = 1 << TILE_BITS;  // as in batches.py

// `x` is (outer, length, inner). A tile is 2^row_bits rows, at most 32, and each row has `tiles`.
template <class Bits>
__global__ void __launch_bounds__(THREADS)
    copy_columns(const Bits* __restrict__ x, int64_t length, int64_t inner, int64_t first_row,
                 int64_t rows, int row_bits, uint32_t tiles, Bits* __restrict__ out) {
  __shared__ opframe::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t> tile[TILE + 32];
  const int width_bits = TILE_BITS - row_bits, pitch = (1 << width_bits) + (32 >> row_bits);
  const int64_t top = int64_t(blockIdx.x / tiles) << row_bits;
  const int64_t left = int64_t(blockIdx.x % tiles) << width_bits;
  const int height = min(rows - top, int64_t(1) << row_bits);
  const int width = min(length - left, int64_t(1) << width_bits);

  const int own_row = threadIdx.x & ((1 << row_bits) - 1), step = THREADS >> row_bits;
  if (own_row < height) {
    const int64_t row = first_row + top + own_row;
    const Bits* column = x + (row / inner * length + left) * inner + row % inner;
    Bits loaded[TILE / THREADS];
#pragma unroll
    for (int u = 0; u < TILE / THREADS; ++u) {
      loaded[u] = column[min(int(threadIdx.x >> row_bits) + u * step, width - 1) * inner];
    }
#pragma unroll
    for (int u = 0; u < TILE / THREADS; ++u) {
      tile[own_row * pitch + (threadIdx.x >> row_bits) + u * step] = loaded[u];
    }
  }
  __syncthreads();
  out += top * length + left;
#pragma unroll
  for (int u = 0; u < TILE / THREADS; ++u) {
    const int i = u * THREADS + threadIdx.x, row = i >> width_bits, j = i & ((1 << width_bits) - 1);
    if (row < height && j < width) out[row * length + j] = tile[row * pitch + j];
  }
}
