// Finds the exponents from which `Scale` picks the unit of deterministic sums: those of all the
// weights and, only if they are too far apart for one unit, the top one of each bin.
#include <opframe/warp.cuh>

#include "../stream.cuh"
#include "exact.cuh"

template <class W> __global__ void find_range(const W* weights, int64_t n, Exponents* found) {
  using Float = opframe::accumulator_t<W>;
  using Bits = opframe::bits_t<Float>;
  // Without their sign, floats order as their bits do. Taking 1 off sends zero to the far end.
  Bits largest = 0, below_smallest = ~Bits(0);
  for_each_value(weights, n, [&](W weight, int64_t) {
    const Bits size = opframe::bit_cast<Bits>(Float(weight)) << 1 >> 1;
    largest = max(largest, size);
    below_smallest = min(below_smallest, size - 1);
  });
  auto exponent = [](Bits size) { return exponent_of(opframe::bit_cast<Float>(size)); };
  constexpr int UNUSED_BITS = sizeof(Float) == 4 ? MANTISSA_BITS - 24 : 0;
  uint32_t top = exponent(largest);
  uint32_t depth = largest ? NOT_FINITE + MANTISSA_BITS - UNUSED_BITS - exponent(below_smallest + 1) : 0;
  top = opframe::warp_max(top), depth = opframe::warp_max(depth);
  if (threadIdx.x % 32) return;
  atomicMax(&found->top, top);
  atomicMax(&found->depth, depth);
}

// Completes `found` from the `range` that find_range gave, which may be `found` itself.
template <class T, class W>
__global__ void find_bin_tops(const T* x, const W* weights, int64_t n, const Exponents* range,
                              Exponents* found, int64_t bins) {
  if (range != found && !opframe::thread_index()) found->top = range->top, found->depth = range->depth;
  if (!Scale(range, n, bins).spread) return;
  for_each_value(x, n, [&](T id, int64_t i) {
    const uint64_t bin = as_signed(id_of(id));
    if (bin >= bins) return;
    const double weight = opframe::accumulator_t<W>(weights[i]);
    const uint32_t exponent = exponent_of(weight);
    // Both updates only ever raise a top, so a stale look at it costs one atomic too many.
    uint32_t* top = found->bin_tops + bin;
    if (exponent == NOT_FINITE) {
      const uint32_t flags = (weight < 0 ? 0 : PLUS_INFINITY) | (weight > 0 ? 0 : MINUS_INFINITY);
      if (flags & ~*top) atomicOr(top, flags);
    } else if (exponent > *top) {
      atomicMax(top, exponent);
    }
  });
}
