// Which ranks of a row `at_ranks` wants, and what it makes of the keys there. The package's
// __init__.py has the rules.
#pragma once

#include "row.cuh"

enum Interpolation : int { LINEAR, LOWER, HIGHER, NEAREST, MIDPOINT };
enum Nan : int { GREATEST, SPREADS, SKIPPED };
constexpr int MAX_FRACTIONS = 64;  // as in ranks.py

// The result lies `t` of the way from the value at `rank` to the next.
struct Place {
  int64_t rank;
  double t;
};

__device__ inline double between(double a, double b, double t) {
  const double infinity = opframe::bit_cast<double>(0x7ffull << 52), step = __dsub_rn(b, a);
  if (t == 0 || a == b) return a;
  if (a == -infinity && b == infinity) return t < 0.5 ? a : t > 0.5 ? b : 0;
  if (a == -infinity) return a;
  if (b == infinity) return b;
  if (t == 0.5) {
    const double sum = __dadd_rn(a, b);
    if (sum != infinity && sum != -infinity) return __dmul_rn(sum, 0.5);
    return __dadd_rn(__dmul_rn(a, 0.5), __dmul_rn(b, 0.5));
  }
  if (step == infinity) return __dadd_rn(__dmul_rn(a, 1 - t), __dmul_rn(b, t));
  return t < 0.5 ? __dadd_rn(a, __dmul_rn(step, t)) : __dsub_rn(b, __dmul_rn(step, 1 - t));
}

// As ranks.py packs it. The results for q[i] start at element i * stride.
template <class T> struct Wanted {
  void* out;
  int64_t* indices;
  double* fractions;
  int64_t stride, k;  // k is -1 if the fractions are to be used
  uint64_t flip;
  Interpolation interpolation;
  Nan nan;
  int64_t count;
  double q[MAX_FRACTIONS];

  __device__ Order<T> order() const { return Order<T>(opframe::is_floating<T> ? 0 : flip); }
  __device__ bool counts_nans() const { return opframe::is_floating<T> && nan != GREATEST; }
  __device__ bool needs_next(Place place) const {
    return place.t != 0 && (interpolation == LINEAR || interpolation == MIDPOINT);
  }

  // `lasts` of the row's keys are the last one. A void row's place is its first NaN.
  __device__ Place place(int i, int64_t length, int64_t lasts) const {
    if (k >= 0) return {k, 0};
    const int64_t n = counts_nans() ? length - lasts : length;
    if (n < length && (nan == SPREADS || n == 0)) return {n, 0};
    const double h = __dmul_rn(q[i], double(n - 1)), below = floor(h), t = h - below;
    const double rank = interpolation == HIGHER    ? ceil(h)
                        : interpolation == NEAREST ? rint(h)
                                                   : below;
    return {int64_t(rank), interpolation == MIDPOINT && t != 0 ? 0.5 : t};
  }

  // `key` is at the place, and `next` after it. `position` and its `element` matter with indices.
  __device__ void answer(int i, int64_t row, Place place, Key<T> key, Key<T> next, int64_t position,
                         const T* element) const {
    const int64_t at = i * stride + row;
    if (indices) {
      indices[at] = position;
      static_cast<T*>(out)[at] = order().element(key, element);
      if (fractions) fractions[at] = place.t;
      return;
    }
    const bool is_void = opframe::is_floating<T> && key == opframe::MAX_KEY<T>;
    const double result = between(number(key), number(next), needs_next(place) ? place.t : 0);
    if constexpr (opframe::is_floating<T> && sizeof(T) < 8) {
      static_cast<uint32_t*>(out)[at] =
          is_void ? 0x7fc00000u : opframe::bit_cast<uint32_t>(float(result));
    } else {
      static_cast<uint64_t*>(out)[at] =
          is_void ? 0x7ff8ull << 48 : opframe::bit_cast<uint64_t>(result);
    }
  }

 private:
  __device__ double number(Key<T> key) const {
    if constexpr (opframe::is_floating<T>)
      return opframe::accumulator_t<T>(opframe::from_key<T>(key));
    else return flip ? double(int64_t(key - flip)) : double(key);
  }
};
