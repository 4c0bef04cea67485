// weights_grad[s, j] = out_grad[s] . y[slots[s, j]], or 0 for a dropped slot. A group of `lanes`
// threads (a power of two, at most a warp) shares each product and adds it up in a fixed order.
#include "../common/moe/rows/rows.cuh"

template <typename T, typename W, typename Id, bool Aligned>
__global__ void __launch_bounds__(256)
    dot_rows(const T* __restrict__ out_grad, const T* __restrict__ y, const Id* __restrict__ slots,
             W* __restrict__ weights_grad, int64_t n, int64_t k, int64_t rows, int64_t width,
             int lanes) {
  using Pack = RowPack<T, Aligned>;
  using Sum = opframe::accumulator_t<T>;
  constexpr int N = sizeof(Pack) / sizeof(T), Batch = Aligned ? 4 : 8;
  const int lane = threadIdx.x % lanes, group = threadIdx.x / lanes, groups = blockDim.x / lanes;
  const int64_t packs = width / N, step = int64_t(gridDim.x) * groups;
  for (int64_t first = int64_t(blockIdx.x) * groups; first < n; first += step) {
    const int64_t i = first + group, slot = i < n ? int64_t(slots[i]) : -1;
    Sum sum = 0;
    if (is_row(slot, rows)) {
      const Pack* left = reinterpret_cast<const Pack*>(out_grad) + i / k * packs;
      const Pack* right = reinterpret_cast<const Pack*>(y) + slot * packs;
#pragma unroll Batch
      for (int64_t column = lane; column < packs; column += lanes) {
        const Pack a = left[column], b = right[column];
#pragma unroll
        for (int e = 0; e < N; ++e) sum += Sum(a.v[e]) * Sum(b.v[e]);
      }
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(0xffffffffu, sum, distance);
    }
    if (i < n && lane == 0) weights_grad[i] = W(opframe::accumulator_t<W>(sum));
  }
}
