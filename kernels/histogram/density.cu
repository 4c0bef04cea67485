// Turns a table of counts or weights into a density: one kernel adds it up, in a fixed order, and
// the next divides each bin by that total and by the bins' width. The two have the same grid.
#include "../common/scan.cuh"
#include "binning.cuh"

template <typename Sum>
__global__ void __launch_bounds__(1024) add_up_bins(const Sum* table, int64_t bins, double* totals) {
  double sum = 0, total;
  for (int64_t bin = opframe::thread_index(); bin < bins; bin += opframe::thread_count()) {
    sum += table[bin];
  }
  block_exclusive_sum(sum, total);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

template <typename T, typename R, typename Sum>
__global__ void __launch_bounds__(1024)
    divide_bins(const Sum* table, const double* totals, R low, R high, const Extremes<T>* found,
                int parts, uint32_t bins, float* out) {
  double total = 0;
  for (int block = threadIdx.x % 32; block < gridDim.x; block += 32) total += totals[block];
  total = warp_sum(total);
  double bins_per_unit;
  with_binning(low, high, found, parts, bins, [&](auto binning) { bins_per_unit = binning.bins_per_unit(); });
  for (int64_t bin = opframe::thread_index(); bin < bins; bin += opframe::thread_count()) {
    out[bin] = table[bin] / total * bins_per_unit;
  }
}
