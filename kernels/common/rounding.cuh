// From a float64 sum to any floating type, with one rounding.
#pragma once

// On the way to a half, an inexact float is made odd, so that it is never a tie.
template <class T> __device__ __forceinline__ T rounded(double value) {
  if constexpr (sizeof(T) == 2) {
    const float inward = __double2float_rz(value);
    return T(opframe::bit_cast<float>(opframe::bit_cast<uint32_t>(inward) | (inward != value)));
  } else {
    return T(value);
  }
}
