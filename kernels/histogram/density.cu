// Turns a table of counts or weights into a density: one kernel adds it up, and the next divides
// each bin by that total and by the bins' width.
#include "../common/scan.cuh"
#include "binning.cuh"

template <typename Sum>
__global__ void add_up_bins(const Sum* table, int64_t bins, double* total) {
  double sum = 0;
  for (int64_t bin = opframe::thread_index(); bin < bins; bin += opframe::thread_count()) {
    sum += table[bin];
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <typename T, typename Sum>
__global__ void divide_bins(const Sum* table, const double* total, Bound<T> low, Bound<T> high,
                            const Extremes<T>* found, int parts, uint32_t bins, float* out) {
  const double bins_per_unit = make_binning(low, high, found, parts, bins).bins_per_unit();
  for (int64_t bin = opframe::thread_index(); bin < bins; bin += opframe::thread_count()) {
    out[bin] = table[bin] / *total * bins_per_unit;
  }
}
