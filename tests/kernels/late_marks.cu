// Marks counts[span] elements of each span. The lower a block's index is among its neighbours, the
// later it starts. With `ranks` it works at once, and writes each span's first rank there.
#include "../../kernels/common/compact/tile.cuh"

__global__ void late_marks(Marks marks, const int64_t* counts, int64_t* ranks) {
  __nanosleep(20000 * (15 - blockIdx.x % 16));
  const uint32_t word = threadIdx.x < counts[blockIdx.x];
  if (!ranks) return store_marks<1>(marks, {word});
  const Tile tile(marks, word);
  if (threadIdx.x == 0) ranks[blockIdx.x] = tile.rank;
}
