// Finds the exponents that a `Scale` goes by.
#pragma once

#include <opframe/block.cuh>

#include "../../stream.cuh"
#include "table.cuh"

// Of the values that a thread has met.
template <typename T>
struct Extent {
  using Bits = opframe::bits_t<T>;
  using Size = opframe::key_t<T>;
  static constexpr Bits SIGN = Bits(1) << (8 * sizeof(T) - 1);
  static constexpr int FRACTION_BITS = opframe::is_same<T, opframe::bfloat16> ? 7
                                       : sizeof(T) == 2                       ? 10
                                       : sizeof(T) == 4                       ? 23
                                                                              : 52;
  // Without their sign, floats order as their bits do. Taking 1 off sends zero to the far end.
  Size largest = 0, below_smallest = ~Size(0);

  __device__ void meet(T value) {
    const Size magnitude = opframe::bit_cast<Bits>(value) & (SIGN - 1);
    largest = max(largest, magnitude), below_smallest = min(below_smallest, magnitude - 1);
  }

  // Only per-cell tops tell a sum of 0. from no sum at all, so a -0. among the `size` values that
  // sums start from asks for those. Every thread of the grid calls.
  __device__ void meet_base(const T* base, int64_t size) {
    if (!base) return;
    for_each_value(reinterpret_cast<const Bits*>(base), size, [&](Bits bits, int64_t) {
      if (bits == SIGN) largest = SIGN - 1;  // a NaN's
    });
  }

  // Every thread of the block calls.
  __device__ void publish(Exponents* found) const {
    const auto exponent = [](Size bits) { return int(exponent_of(widen(opframe::bit_cast<T>(Bits(bits))))); };
    const int top = opframe::block_max(exponent(largest));
    const int bottom = opframe::block_min(largest ? exponent(below_smallest + 1) - FRACTION_BITS : int(NOT_FINITE));
    if (threadIdx.x == 0) found[blockIdx.x] = {top, bottom};
  }
};
