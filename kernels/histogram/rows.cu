// The kernels of extremes.cu, histogram.cu and density.cu for the rows along an axis. Each row has a
// range of its own if that is the data's: `found` then holds `parts` extremes for each.
#include "../common/histogram/rows.cuh"
#include "binning.cuh"

template <typename T>
__global__ void __launch_bounds__(1024)
    find_row_extremes(const T* x, const __grid_constant__ Rows rows, Extremes<Value<T>>* found,
                      opframe::Verdict* infinite) {
  using Range = Extremes<Value<T>>;
  const RowThread thread(rows);
  Range own = Range::none();
  thread.for_each(x, [&](T value, int64_t) { own.add({value_of(value), value_of(value)}); });
  own = thread.across_row(own, [](Range& range, const Range& other) { range.add(other); });
  if (!thread.active || thread.lane > 0) return;
  found[thread.number * rows.parts + thread.part] = own;
  if (infinite && own.is_infinite()) opframe::report(infinite, 0);
}

template <typename V, typename R, typename Use>
__device__ __forceinline__ void with_row_binning(const RowThread& thread, R low, R high,
                                                 const Extremes<V>* found, int parts, uint32_t bins,
                                                 Use use) {
  if (!thread.active) return;
  if (parts) {
    Extremes<V> range = Extremes<V>::none();
    for (int part = 0; part < parts; ++part) range.add(found[thread.number * parts + part]);
    low = range.low, high = range.high;
  }
  with_binning<V>(low, high, bins, use);
}

template <typename T, typename R>
__global__ void __launch_bounds__(1024)
    count_in_row_bins(const T* x, const __grid_constant__ Rows rows, R low, R high,
                      const Extremes<Value<T>>* found, int parts, uint32_t bins, uint64_t* table) {
  const RowThread thread(rows);
  const RowBins<COUNT64> counts(thread);
  with_row_binning(thread, low, high, found, parts, bins, [&](auto binning) {
    thread.for_each(x, [&](T value, int64_t) { counts.count(binning.bin_of(value_of(value))); });
  });
  counts.close(table, table);
}

template <typename T, typename R>
__global__ void __launch_bounds__(1024)
    write_row_bins(const T* __restrict__ x, const __grid_constant__ Rows rows, R low, R high,
                   const Extremes<Value<T>>* found, int parts, uint32_t bins, uint32_t* __restrict__ ids) {
  const RowThread thread(rows);
  with_row_binning(thread, low, high, found, parts, bins, [&](auto binning) {
    thread.for_each(x, [&](T value, int64_t i) { ids[i] = binning.bin_of(value_of(value)); });
  });
}

// `rows` are those of the table, each in one part.
template <typename V, typename R, typename Sum>
__global__ void __launch_bounds__(1024)
    divide_row_bins(const Sum* table, const __grid_constant__ Rows rows, R low, R high,
                    const Extremes<V>* found, int parts, uint32_t bins, float* out) {
  const RowThread thread(rows);
  const int64_t start = thread.offset(0, bins);
  const uint32_t size = thread.active ? bins : 0;
  double total = 0, bins_per_unit;
  for (uint32_t bin = thread.lane; bin < size; bin += thread.lanes) total += table[start + bin * rows.inner];
  total = thread.across_row(total, [](double& sum, double other) { sum += other; });
  with_row_binning(thread, low, high, found, parts, bins, [&](auto binning) { bins_per_unit = binning.bins_per_unit(); });
  for (uint32_t bin = thread.lane; bin < size; bin += thread.lanes) {
    out[start + bin * rows.inner] = table[start + bin * rows.inner] / total * bins_per_unit;
  }
}
