// Before floats are summed in a table: clear it, and find the exponents that its `Scale` goes by.
#include "extent.cuh"

template <typename T>
__global__ void __launch_bounds__(1024) start_table(const T* __restrict__ values, int64_t size,
                                                    const T* __restrict__ base, Table table,
                                                    int64_t table_bytes) {
  Extent<T> extent;
  for_each_value(values, size, [&](T value, int64_t) { extent.meet(value); });
  extent.meet_base(base, table.cells);
  auto* units = reinterpret_cast<opframe::Pack<uint64_t, 2>*>(table.words);
  for (int64_t i = opframe::thread_index(); i < table_bytes / 16; i += opframe::thread_count()) units[i] = {};
  extent.publish(table.exponents);
}
