// The ways to reduce a segment, in the order of pools.py.
#pragma once

enum Pool { SUM, MEAN, MAX, MIN };

// What sums are kept in.
template <typename T>
using Wide = opframe::conditional_t<opframe::is_floating<T>, double, int64_t>;

template <typename T>
__device__ __forceinline__ Wide<T> widen(T value) {
  return opframe::accumulator_t<T>(value);
}

// Rounds once. On the way to a half, an inexact float is made odd, so that it is never a tie.
template <typename T>
__device__ __forceinline__ T narrow(Wide<T> value) {
  if constexpr (sizeof(T) == 2) {
    const float nearest = value;
    const uint32_t cut = opframe::bit_cast<uint32_t>(nearest) - (fabs(nearest) > fabs(value));
    return T(opframe::bit_cast<float>(cut | (nearest != value)));
  } else {
    return T(value);
  }
}
