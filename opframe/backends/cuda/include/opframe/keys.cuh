// Values as unsigned keys that sort as the values do, so that one select or sort serves every dtype.
// Equal values have one key, both zeros included, and any NaN has the largest.
#pragma once

namespace opframe {

// What registers and atomics hold. A key fills the low KEY_BITS<T> bits of it.
template <class T> using key_t = conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T> inline constexpr int KEY_BITS = 8 * sizeof(T);
// The key of every NaN, and of the largest integer.
template <class T> inline constexpr key_t<T> MAX_KEY = bits_t<T>(-1);

namespace detail {

template <class T> inline constexpr key_t<T> SIGN_BIT = key_t<T>(1) << (KEY_BITS<T> - 1);

}  // namespace detail

template <class T> __device__ __forceinline__ key_t<T> to_key(T value) {
  constexpr key_t<T> SIGN = detail::SIGN_BIT<T>;
  const key_t<T> bits = bit_cast<bits_t<T>>(value);
  if constexpr (is_floating<T>) {
    // SIGN less the size of a negative number, and plus that of any other, in two instructions.
    using Signed =
        conditional_t<sizeof(T) == 8, int64_t, conditional_t<sizeof(T) == 4, int32_t, int16_t>>;
    const key_t<T> extended = Signed(bits), absolute = Signed(bits) < 0 ? -extended : extended;
    const accumulator_t<T> number = value;
    return number != number ? MAX_KEY<T> : absolute | (~extended & SIGN);
  } else if constexpr (is_same<T, bool>) {
    return bits != 0;
  } else {
    return T(-1) < T(0) ? bits ^ SIGN : bits;
  }
}

// The key less half its range, as a signed integer. Where that will do, it takes fewer instructions.
template <class T> using signed_key_t = conditional_t<sizeof(T) == 8, int64_t, int32_t>;

template <class T> __device__ __forceinline__ signed_key_t<T> to_signed_key(T value) {
  constexpr key_t<T> SIGN = detail::SIGN_BIT<T>;
  if constexpr (is_floating<T>) {
    const key_t<T> bits = bit_cast<bits_t<T>>(value), size = bits & (SIGN - 1);
    const accumulator_t<T> number = value;
    return number != number ? SIGN - 1 : bits & SIGN ? -size : size;
  } else {
    return to_key(value) - SIGN;
  }
}

// A value with this key. It has lost a zero's sign and a NaN's bits: for those, read the element.
template <class T> __device__ __forceinline__ T from_key(key_t<T> key) {
  constexpr key_t<T> SIGN = detail::SIGN_BIT<T>;
  if constexpr (is_floating<T>) key = key >= SIGN ? key - SIGN : SIGN | (SIGN - key);
  else if constexpr (T(-1) < T(0)) key ^= SIGN;
  return bit_cast<T>(bits_t<T>(key));
}

}  // namespace opframe
