// Floats as pairs of integers, whose sums do not depend on their order. A term is
// (high + low / 2^bits) * 2^unit, and `bits` leaves room for the sum of all the rows in 64.
//
// Mostly one unit fits every term exactly, and nearly all of float32's have a `low` of zero. If
// none does, each cell gets its own from its largest term, and keeps 2 * bits bits below that.
#pragma once

#include <opframe/warp.cuh>

// Exponents are float64's biased ones. A cell's top is the exponent of its largest term, or 0 if it
// has only -0. for terms, with these flags for the terms that are not finite. A NaN sets both.
constexpr uint32_t NOT_FINITE = 2047, PLUS_INFINITY = 1 << 12, MINUS_INFINITY = 1 << 13;
constexpr uint32_t INFINITIES = PLUS_INFINITY | MINUS_INFINITY;

__device__ __forceinline__ uint32_t exponent_of(double value) {
  return max(uint32_t(opframe::bit_cast<uint64_t>(value) >> 52 & NOT_FINITE), 1u);
}

template <typename W>
__device__ __forceinline__ bool is_minus_zero(W value) {
  return opframe::bit_cast<uint64_t>(value) == 1ull << 63;
}

// What one block found of the values: the exponents of the highest and the lowest bit in use.
struct Exponents {
  int top, bottom;
};

struct Scale {
  int bits, top;
  bool per_cell;

  // Every lane of a warp calls.
  __device__ Scale(const Exponents* found, int count, int64_t length)
      : bits(min(__clzll(length) - 1, 50)), top(0) {
    int bottom = NOT_FINITE;
    for (int i = threadIdx.x % 32; i < count; i += 32) {
      top = max(top, found[i].top), bottom = min(bottom, found[i].bottom);
    }
    top = opframe::warp_max(top);
    per_cell = top == NOT_FINITE || top + 1 - opframe::warp_min(bottom) > 2 * bits;
  }

  // Terms up to `largest` are less than 2^bits of these.
  __device__ int unit(int largest) const { return largest - 1022 - bits; }

  __device__ void split(double term, int largest, uint64_t& high, uint64_t& low) const {
    // Added to this, a number is rounded to an integer, which the sum's low bits then spell.
    constexpr double ROUNDER = 0x1.8p52;
    const double units = ldexp(term, -unit(largest)), whole = units + ROUNDER;
    const double fraction = (units - (whole - ROUNDER)) * power(bits) + ROUNDER;
    high = opframe::bit_cast<uint64_t>(whole) - opframe::bit_cast<uint64_t>(ROUNDER);
    low = opframe::bit_cast<uint64_t>(fraction) - opframe::bit_cast<uint64_t>(ROUNDER);
  }

  // alpha times the sum whose parts these are.
  __device__ double join(int64_t high, int64_t low, int largest, double alpha) const {
    if (const uint32_t flags = largest & INFINITIES) {
      const uint64_t leading = flags == INFINITIES ? 0x7ff8 : flags == PLUS_INFINITY ? 0x7ff0 : 0xfff0;
      return alpha * opframe::bit_cast<double>(leading << 48);
    }
    // With `low` under a half, the parts cannot cancel after they are rounded.
    const int64_t one = int64_t(1) << bits, carry = (low + one / 2) >> bits;
    const double units = double(high + carry) + double(low - carry * one) * power(-bits);
    return units ? ldexp(units * alpha, unit(largest)) : 0.0;
  }

 private:
  __device__ static double power(int exponent) {
    return opframe::bit_cast<double>(uint64_t(exponent + 1023) << 52);
  }
};
