// Before floats are summed in a table: clear it, and find the exponents that its `Scale` goes by.
#include <opframe/block.cuh>

#include "../../stream.cuh"
#include "table.cuh"

// Only per-cell tops tell a sum of 0. from no sum at all, so a -0. in `base` asks for those.
template <typename T>
__global__ void __launch_bounds__(1024) start_table(const T* __restrict__ values, int64_t size,
                                                    const T* __restrict__ base, Table table,
                                                    int64_t table_bytes) {
  using Bits = opframe::bits_t<T>;
  using Size = opframe::key_t<T>;
  constexpr Bits SIGN = Bits(1) << (8 * sizeof(T) - 1);
  constexpr int FRACTION_BITS = opframe::is_same<T, opframe::bfloat16> ? 7
                                : sizeof(T) == 2                       ? 10
                                : sizeof(T) == 4                       ? 23
                                                                       : 52;
  // Without their sign, floats order as their bits do. Taking 1 off sends zero to the far end.
  Size largest = 0, below_smallest = ~Size(0);
  for_each_value(reinterpret_cast<const Bits*>(values), size, [&](Bits bits, int64_t) {
    const Size magnitude = bits & (SIGN - 1);
    largest = max(largest, magnitude), below_smallest = min(below_smallest, magnitude - 1);
  });
  bool minus_zero = false;
  if (base) {
    for_each_value(reinterpret_cast<const Bits*>(base), table.cells,
                   [&](Bits bits, int64_t) { minus_zero |= bits == SIGN; });
  }
  // Last and backwards, so that the words that take most atomics are left in the cache.
  auto* units = reinterpret_cast<opframe::Pack<uint64_t, 2>*>(table.words);
  for (int64_t i = opframe::thread_index(); i < table_bytes / 16; i += opframe::thread_count()) {
    units[table_bytes / 16 - 1 - i] = {};
  }

  const auto exponent = [](Size bits) { return int(exponent_of(widen(opframe::bit_cast<T>(Bits(bits))))); };
  const int top = opframe::block_max(minus_zero ? int(NOT_FINITE) : exponent(largest));
  const int bottom = opframe::block_min(largest ? exponent(below_smallest + 1) - FRACTION_BITS : int(NOT_FINITE));
  if (threadIdx.x == 0) table.exponents[blockIdx.x] = {top, bottom};
}
