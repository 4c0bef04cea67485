// Floats as a few integers, whose sums do not depend on their order. A term is
// (part[0] + part[1] / 2^bits + ...) * 2^unit, and `bits` leaves room to add all the rows in 64.
//
// Mostly one unit fits every term exactly, and the last part of nearly all is zero. Otherwise each
// cell gets its own unit from its largest term, and keeps PARTS * bits bits below that.
#pragma once

#include <opframe/warp.cuh>

// Exponents are float64's biased ones. A cell's top is the exponent of its largest term, or 0 if it
// has only -0. for terms, with these flags for the terms that are not finite. A NaN sets both.
constexpr uint32_t NOT_FINITE = 2047, PLUS_INFINITY = 1 << 12, MINUS_INFINITY = 1 << 13;
constexpr uint32_t INFINITIES = PLUS_INFINITY | MINUS_INFINITY;

__device__ __forceinline__ uint32_t exponent_of(double value) {
  return max(uint32_t(opframe::bit_cast<uint64_t>(value) >> 52 & NOT_FINITE), 1u);
}

__device__ __forceinline__ bool is_minus_zero(double value) {
  return opframe::bit_cast<uint64_t>(value) == 1ull << 63;
}

// Both updates only ever raise a top, so a stale look at it costs one atomic too many.
__device__ __forceinline__ void raise_top(uint32_t* top, double term, double alpha) {
  const uint32_t exponent = exponent_of(term);
  if (exponent == NOT_FINITE) {
    const uint32_t flags = (term < 0 ? 0 : PLUS_INFINITY) | (term > 0 ? 0 : MINUS_INFINITY);
    if (flags & ~*top) atomicOr(top, flags);
  } else if (exponent > *top && !is_minus_zero(alpha < 0 ? -term : term)) {
    atomicMax(top, exponent);
  }
}

// What one block found of the values: the exponents of the highest and the lowest bit in use.
struct Exponents {
  int top, bottom;
};

// For sums of `length` values of type T, which are no larger than `top` says.
template <typename T>
struct Scale {
  static constexpr int PARTS = sizeof(T) == 8 ? 3 : 2, PER_CELL = -1;
  int bits, top;
  double per_unit[2], per_part;  // 2^-unit as two factors, and 2^bits

  __device__ Scale(int64_t length, int top) : bits(min(__clzll(length) - 1, 50)), top(top) {
    per_unit[0] = power(-unit() >> 1), per_unit[1] = power(-unit() - (-unit() >> 1)), per_part = power(bits);
    // Or the compiler works them out again for each term.
    asm("" : "+d"(per_unit[0]), "+d"(per_unit[1]), "+d"(per_part));
  }

  // The top that serves every cell, or else PER_CELL. Every lane of a warp calls.
  __device__ static int common_top(const Exponents* found, int count, int64_t length) {
    int top = 0, bottom = NOT_FINITE;
    for (int i = threadIdx.x % 32; i < count; i += 32) {
      top = max(top, found[i].top), bottom = min(bottom, found[i].bottom);
    }
    top = opframe::warp_max(top), bottom = opframe::warp_min(bottom);
    return top < NOT_FINITE && top - bottom < PARTS * Scale(length, top).bits ? top : PER_CELL;
  }

  __device__ void split(double term, uint64_t* parts) const {
    // Added to this, a number is rounded to an integer, which the sum's low bits then spell.
    constexpr double ROUNDER = 0x1.8p52;
    double rest = term * per_unit[0] * per_unit[1];
#pragma unroll
    for (int i = 0; i < PARTS; ++i) {
      const double whole = rest + ROUNDER;
      parts[i] = opframe::bit_cast<uint64_t>(whole) - opframe::bit_cast<uint64_t>(ROUNDER);
      rest = (rest - (whole - ROUNDER)) * per_part;
    }
  }

  // alpha times the sum whose parts these are.
  __device__ double join(const uint64_t* parts, double alpha) const {
    if (const uint32_t flags = top & INFINITIES) {
      const uint64_t leading = flags == INFINITIES ? 0x7ff8 : flags == PLUS_INFINITY ? 0x7ff0 : 0xfff0;
      return alpha * opframe::bit_cast<double>(leading << 48);
    }
    // Once each part is under half a unit of the one before, they cannot cancel after rounding.
    const int64_t one = int64_t(1) << bits;
    int64_t carry = 0;
    double units = 0;
#pragma unroll
    for (int i = PARTS - 1; i > 0; --i) {
      if (i == PARTS - 1 && !parts[i]) continue;
      const int64_t part = parts[i] + carry;
      carry = (part + one / 2) >> bits;
      units = (units + double(part - carry * one)) * power(-bits);
    }
    units += double(int64_t(parts[0] + carry));
    return units ? shifted(units * alpha, unit()) : 0.0;
  }

 private:
  // Terms are less than 2^bits of these.
  __device__ int unit() const { return top - 1022 - bits; }

  __device__ static double power(int exponent) {
    return opframe::bit_cast<double>(uint64_t(exponent + 1023) << 52);
  }
  // In two steps, as the power may be too large for a double.
  __device__ static double shifted(double value, int exponent) {
    return value * power(exponent >> 1) * power(exponent - (exponent >> 1));
  }
};
