// The ways to reduce a segment, in the order of pools.py.
#pragma once

#include "../rounding.cuh"

enum Pool { SUM, MEAN, MAX, MIN };

// What sums are kept in.
template <typename T>
using Widened = opframe::conditional_t<
    opframe::is_floating<T>, double,
    opframe::conditional_t<opframe::is_same<T, uint64_t>, uint64_t, int64_t>>;

// Any byte but 0 is a true bool.
template <typename T>
__device__ __forceinline__ Widened<T> widen(const T& value) {
  if constexpr (opframe::is_same<T, bool>) return opframe::bit_cast<uint8_t>(value) != 0;
  else return opframe::accumulator_t<T>(value);
}

template <typename T>
__device__ __forceinline__ T narrow(Widened<T> value) {
  if constexpr (opframe::is_floating<T>) return rounded<T>(value);
  else return T(value);
}

// Integers wrap.
template <typename W>
__device__ __forceinline__ W plus_scaled(W sum, W term, W alpha = 1) {
  if constexpr (opframe::is_floating<W>) return sum + term * alpha;
  else return uint64_t(sum) + uint64_t(term) * uint64_t(alpha);
}
