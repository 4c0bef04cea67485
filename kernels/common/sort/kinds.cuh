// The ordered key of a value whose width is known at compile time, and whose kind only at run time.
// So one kernel serves all the dtypes of a width.
#pragma once

#include <opframe/keys.cuh>

using Kind = int;
enum : Kind { UNSIGNED, BOOL, SIGNED, FLOAT, BRAIN_FLOAT };  // as in cuda.py

template <typename Bits> constexpr Bits SIGN_BIT = Bits(1) << (8 * sizeof(Bits) - 1);
// The float as wide as Bits. Bytes have none, and never ask.
template <typename Bits>
using FloatOf = opframe::conditional_t<
    sizeof(Bits) == 8, double,
    opframe::conditional_t<sizeof(Bits) == 4, float,
                           opframe::conditional_t<sizeof(Bits) == 2, opframe::float16, Bits>>>;

template <typename Bits>
__device__ __forceinline__ opframe::key_t<Bits> key_of(Bits bits, Kind kind) {
  if (sizeof(Bits) == 1 && kind == BOOL) return bits != 0;  // Any byte but 0 is true.
  if (kind < FLOAT) return Bits(bits ^ (kind == SIGNED ? SIGN_BIT<Bits> : 0));
  if constexpr (sizeof(Bits) == 2) {
    if (kind == BRAIN_FLOAT) return opframe::to_key(opframe::bit_cast<opframe::bfloat16>(bits));
  }
  return opframe::to_key(opframe::bit_cast<FloatOf<Bits>>(bits));
}

// Turns bits into keys where they are held, with one branch for all.
template <typename Bits, int HELD>
__device__ __forceinline__ void keys_of(opframe::key_t<Bits> (&held)[HELD], Kind kind) {
  const auto convert = [&](Kind known) {
#pragma unroll
    for (int k = 0; k < HELD; ++k) held[k] = key_of(Bits(held[k]), known);
  };
  if (kind == SIGNED) convert(SIGNED);
  else if (sizeof(Bits) == 1 && kind == BOOL) convert(BOOL);
  else if (kind == FLOAT) convert(FLOAT);
  else if (sizeof(Bits) == 2 && kind == BRAIN_FLOAT) convert(BRAIN_FLOAT);
}

template <typename Bits>
__device__ __forceinline__ Bits bits_of(opframe::key_t<Bits> key, Kind kind) {
  if (kind < FLOAT) return Bits(key ^ (kind == SIGNED ? SIGN_BIT<Bits> : 0));
  if constexpr (sizeof(Bits) == 2) {
    if (kind == BRAIN_FLOAT) return opframe::from_key<opframe::bfloat16>(key).bits;
  }
  return opframe::bit_cast<Bits>(opframe::from_key<FloatOf<Bits>>(key));
}
