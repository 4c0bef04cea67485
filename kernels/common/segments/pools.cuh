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

template <typename T>
__device__ __forceinline__ T narrow(Wide<T> value) {
  return T(opframe::accumulator_t<T>(value));
}
