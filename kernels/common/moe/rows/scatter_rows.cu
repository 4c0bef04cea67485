// y[slots[s, j]] = weights[s, j] * x[s]. Each row of x is read once and written k times from
// registers. A first launch marks the rows that are taken in a bitmap, so that only the others are
// zeroed and no row of y is written twice.
#include "rows.cuh"

// `taken` must be zero, unless the grid is one block: that clears it for itself.
template <typename Id>
__global__ void __launch_bounds__(1024)
    mark_rows(const Id* slots, int64_t n, int64_t rows, unsigned* taken, opframe::Verdict* bad_slot,
              opframe::Verdict* repeated_slot) {
  if (gridDim.x == 1) {
    for (int64_t word = threadIdx.x; word * 32 < rows; word += blockDim.x) taken[word] = 0;
    __syncthreads();  // the bitmap is clear
  }
  Number<Id> repeated = -1;
  check_slots(slots, n, rows, bad_slot, [&](Number<Id> slot) {
    const unsigned bit = 1u << slot % 32;
    if (atomicOr(taken + slot / 32, bit) & bit) repeated = slot;
  });
  if (repeated != -1) opframe::report(repeated_slot, repeated);
}

template <typename T, typename W, typename Id, bool Aligned, int V>
__global__ void __launch_bounds__(256)
    scatter_rows(const T* __restrict__ x, const Id* __restrict__ slots,
                 const W* __restrict__ weights, const unsigned* __restrict__ taken,
                 T* __restrict__ y, int64_t tokens, int64_t k, int64_t rows, int64_t width) {
  using Part = Slice<T, Aligned, V>;
  Part::for_each(tokens, width, [&](int64_t token, Part part) {
    typename Part::Pack values[V], scaled[V];
    part.load(x, token, values);
    for (int64_t i = token * k; i < (token + 1) * k; ++i) {
      const int64_t slot = slots[i];
      if (!is_row(slot, rows)) continue;
      if (!weights) {
        part.store(y, slot, values);
        continue;
      }
      const auto weight = weight_as<T>(weights[i]);
#pragma unroll
      for (int e = 0; e < V * Part::N; ++e) {
        const opframe::accumulator_t<T> value = values[e / Part::N].v[e % Part::N];
        scaled[e / Part::N].v[e % Part::N] = T(weight * value);
      }
      part.store(y, slot, scaled);
    }
  });
  Part::for_each((rows + 31) / 32, width, [&](int64_t word, Part part) {
    const typename Part::Pack zeros[V] = {};
    for (unsigned vacant = ~taken[word]; vacant; vacant &= vacant - 1) {
      const int64_t row = word * 32 + __ffs(vacant) - 1;
      if (row < rows) part.store(y, row, zeros);
    }
  });
}
