// Counts that fit in shared memory are taken in one pass, each block into bins of its own. Weights,
// and more bins, are left to the histogram of integers in ../common, which needs each value's bin.
#include "../common/histogram/terms.cuh"
#include "binning.cuh"

template <typename T, typename R>
__global__ void __launch_bounds__(1024)
    count_in_bins(const T* x, int64_t n, R low, R high, const Extremes<Value<T>>* found,
                  int parts, uint32_t bins, uint64_t* table) {
  uint32_t* counts = opframe::shared<uint32_t>();
  for (uint32_t bin = threadIdx.x; bin < swizzled_size(bins); bin += blockDim.x) counts[bin] = 0;
  __syncthreads();  // the counts are zero
  with_binning(low, high, found, parts, bins, [&](auto binning) {
    for_each_value(x, n, [&](T value, int64_t) {
      const uint32_t bin = binning.bin_of(value_of(value));
      shared_count(counts + swizzle(bin), bin != NO_BIN);
    });
  });
  __syncthreads();  // the counts are complete
  for (uint32_t bin = threadIdx.x; bin < bins; bin += blockDim.x) {
    if (const uint64_t count = counts[swizzle(bin)]) atomicAdd(table + bin, count);
  }
}

template <typename T, typename R>
__global__ void __launch_bounds__(1024)
    write_bins(const T* __restrict__ x, int64_t n, R low, R high,
               const Extremes<Value<T>>* found, int parts, uint32_t bins, uint32_t* __restrict__ ids) {
  with_binning(low, high, found, parts, bins, [&](auto binning) {
    for_each_pack<1, 8>(
        n, 0, blockIdx.x, gridDim.x, [&](int64_t i) { return x[i]; },
        [&](T value, int64_t i) { ids[i] = binning.bin_of(value_of(value)); }, [](int64_t) {});
  });
}
