// The ways to reduce a segment, in the order of pools.py.
#pragma once

enum Pool { SUM, MEAN, MAX, MIN, COUNT };

// What sums are kept in.
template <typename T>
using Widened = opframe::conditional_t<
    opframe::is_floating<T>, double,
    opframe::conditional_t<opframe::is_same<T, uint64_t>, uint64_t, int64_t>>;

template <typename T>
__device__ __forceinline__ Widened<T> widen(T value) {
  return opframe::accumulator_t<T>(value);
}

// Rounds once. On the way to a half, an inexact float is made odd, so that it is never a tie.
template <typename T>
__device__ __forceinline__ T narrow(Widened<T> value) {
  if constexpr (opframe::is_floating<T> && sizeof(T) == 2) {
    const float nearest = value;
    const uint32_t cut = opframe::bit_cast<uint32_t>(nearest) - (fabs(nearest) > fabs(value));
    return T(opframe::bit_cast<float>(cut | (nearest != value)));
  } else {
    return T(value);
  }
}

// Integers wrap.
template <typename W>
__device__ __forceinline__ W plus_scaled(W sum, W term, W alpha = 1) {
  if constexpr (opframe::is_floating<W>) return sum + term * alpha;
  else return uint64_t(sum) + uint64_t(term) * uint64_t(alpha);
}
