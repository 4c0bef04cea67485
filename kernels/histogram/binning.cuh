// The range of a histogram, and the exact bin of a value: an estimate names an edge next to the
// value, and an exact test says on which side of it the value lies. binning.py is the CPU's twin.
#pragma once
#include "../common/ids.cuh"

constexpr uint32_t NO_BIN = 0xffffffffu;

// The type in which an element is binned, which holds it exactly. Below, T is one of these.
template <typename Element>
using Value = opframe::conditional_t<sizeof(Element) <= 2, float,
                                     opframe::conditional_t<opframe::is_same<Element, uint32_t>, int64_t, Element>>;

template <typename Element> __device__ __forceinline__ Value<Element> value_of(Element element) {
  return number_of(element);
}

template <typename T>
using Bound = opframe::conditional_t<opframe::is_same<T, int32_t>, int64_t, T>;

template <typename T>
struct Extremes {
  Bound<T> low, high;

  // Those of no values.
  __device__ static Extremes none() {
    if constexpr (opframe::is_floating<T>) {
      const T infinity = opframe::bit_cast<float>(0x7f800000);
      return {infinity, -infinity};
    } else if constexpr (opframe::is_same<T, uint64_t>) {
      return {~0ull, 0};
    } else {
      return {0x7fffffffffffffff, -0x7fffffffffffffff - 1};
    }
  }

  __device__ bool is_infinite() const { return low == none().high || high == none().low; }

  // A NaN changes nothing.
  __device__ void add(const Extremes& other) {
    if (other.low < low) low = other.low;
    if (other.high > high) high = other.high;
  }

  __device__ void add_across_warp() {
    for (int distance = 16; distance > 0; distance /= 2) {
      add({__shfl_xor_sync(~0u, low, distance), __shfl_xor_sync(~0u, high, distance)});
    }
  }
};

// Bounds past these sizes are scaled, so that no product with the number of bins overflows.
constexpr double HUGE_BOUND = 0x1p980, SHRINK = 0x1p-40, TINY_BOUND = 0x1p-500, STRETCH = 0x1p200;

// Whether value * bins >= low * (bins - edge) + high * edge, for 0 < edge < bins. Each product is
// split into two doubles, and these are summed without error until one outweighs all the rest.
template <typename T>
__device__ __noinline__ bool reaches_edge(T value, double low, double high, double edge, double bins) {
  if constexpr (opframe::is_same<T, float>) {  // float64 mostly settles what float32 could not.
    const double beyond = fma(double(value), bins, -fma(low, bins - edge, high * edge));
    if (fabs(beyond) > max(-low, high) * bins * 0x1p-50) return beyond > 0;
  }
  constexpr int FACTORS = sizeof(T) == 8 && !opframe::is_floating<T> ? 4 : 3, TERMS = 2 * FACTORS;
  double factors[4] = {-low, -high, double(value)};
  if constexpr (FACTORS == 4) factors[2] = value & T(-2048), factors[3] = value & 2047;
  const double counts[4] = {bins - edge, edge, bins, bins};
  const bool huge = max(-low, high) > HUGE_BOUND;
  double terms[TERMS];
#pragma unroll
  for (int i = 0; i < FACTORS; ++i) {
    // Beside a huge factor only the sign of a small one matters, which shrinking could lose.
    const double factor = huge && fabs(factors[i]) > 1 ? factors[i] * SHRINK : factors[i];
    terms[i] = __dmul_rn(factor, counts[i]);
    terms[FACTORS + i] = fma(factor, counts[i], -terms[i]);
  }
  for (;;) {
    double rest = 0;
#pragma unroll
    for (int i = 1; i < TERMS; ++i) {
      const double sum = terms[0] + terms[i], taken = sum - terms[0];
      terms[i] = (terms[0] - (sum - taken)) + (terms[i] - taken);
      terms[0] = sum;
      rest += fabs(terms[i]);
    }
    if (fabs(terms[0]) >= 2 * rest) return terms[0] >= 0;
  }
}

__device__ inline double scale_for(double low, double high) {
  return max(-low, high) > HUGE_BOUND ? SHRINK : max(-low, high) < TINY_BOUND ? STRETCH : 1;
}

// Bins for values of T, estimated in the arithmetic of F, which holds `low` and `high`.
template <typename T, typename F>
struct Binning {
  // Adding this rounds to a whole number, which is then in the low bits.
  static constexpr F ROUNDER = sizeof(F) == 4 ? 0x1p23 : 0x1p52;
  Bound<T> first, last;  // The least and the greatest value that has a bin.
  uint32_t bins;
  F low, high;
  // These are of the range times `scale`. `margin` bounds the rounding errors of the estimate.
  F scale, start, width, per_unit, scaled_bins, first_edge, margin;
  // The last value within the margin of an edge, and its bin. It is often the only one, such as 0.
  T doubted;
  uint32_t doubted_bin = NO_BIN;

  __device__ Binning(F low, F high, uint32_t bins) : bins(bins), low(low), high(high) {
    if constexpr (opframe::is_same<T, float>) first = __double2float_ru(low), last = __double2float_rd(high);
    else if constexpr (opframe::is_floating<T>) first = low, last = high;
    else if constexpr (!opframe::is_same<T, uint64_t>) first = ceil(low), last = floor(high);
    else if (high < 0) first = 1, last = 0;
    else first = ceil(max(low, 0.0)), last = high < 0x1p64 ? uint64_t(high) : ~0ull;
    scale = sizeof(F) == 4 ? 1 : scale_for(low, high);
    start = low * scale;
    F stop = high * scale;
    if (sizeof(F) == 8 && low == high) scale = 0, start = -1, stop = 1;  // One value, in the middle.
    width = stop - start, per_unit = bins / width;
    scaled_bins = scale * bins, first_edge = start * bins;
    // Nothing is rounded if the bounds have so few digits that adding this loses none.
    const F reach = fma(max(-start, stop), F(4) * bins, F(0));  // A product would fuse with the sums.
    const bool exact = start + reach - reach == start && stop + reach - reach == stop;
    const bool values_exact = opframe::is_floating<T> || reach < ROUNDER;
    margin = exact && values_exact && scale != F(SHRINK) ? 0 : reach / ROUNDER;
  }

  __device__ __forceinline__ uint32_t bin_of(T value) {
    using Bits = opframe::bits_t<F>;
    const bool inside = value >= first && value <= last;
    const F rounded = fma(fma(F(value), scale, -start), per_unit, ROUNDER);
    const uint32_t edge = opframe::bit_cast<Bits>(rounded) - opframe::bit_cast<Bits>(ROUNDER);
    const F beyond = fma(F(value), scaled_bins, -fma(rounded - ROUNDER, width, first_edge));
    if (fabs(beyond) < margin && inside && 0 < edge && edge < bins) {
      if (doubted_bin == NO_BIN || value != doubted) {
        doubted = value;
        doubted_bin = edge - !reaches_edge(value, low, high, edge, bins);
      }
      return doubted_bin;
    }
    return inside ? min(max(int(edge - (beyond < 0)), 0), int(bins - 1)) : NO_BIN;
  }

  __device__ double bins_per_unit() const {
    if (low == high) return bins / 2.0;
    const double factor = scale_for(low, high);
    return min(bins / (high * factor - low * factor) * factor, 0x1.fffffffffffffp1023);
  }
};

// Integers between whole numbers need no floats.
template <typename T>
struct IntegerBinning {
  uint64_t low, width, whole;  // width = whole * bins + rest
  uint32_t bins, rest;
  double estimate;

  __device__ IntegerBinning(uint64_t least, uint64_t greatest, uint32_t bins) : low(least), bins(bins) {
    width = greatest - low;
    if (width == 0) low -= 1, width = 2;
    whole = width / bins, rest = width % bins;
    estimate = bins_per_unit() * (1 - 0x1p-48);
  }

  // The estimate is right or one too low. The test, offset * bins >= next * width, is split up so
  // that no product passes 64 bits.
  __device__ uint32_t bin_of(T value) const {
    const uint64_t offset = uint64_t(int64_t(value)) - low;
    if (offset > width) return NO_BIN;
    const uint32_t next = uint32_t(offset * estimate) + 1;
    const uint64_t edge = next * whole;
    const uint32_t beyond = min(offset - edge, uint64_t(bins));
    const bool reached = offset >= edge && uint64_t(beyond) * bins >= uint64_t(next) * rest;
    return min(next - !reached, bins - 1);
  }

  __device__ double bins_per_unit() const { return bins / double(width); }
};

// float32 estimates neither overflow nor miss the nearest edge by a whole bin within these limits.
constexpr float MIN_FLOAT_WIDTH = 0x1p-60, MAX_FLOAT_BOUND = 0x1p90;
constexpr uint32_t MAX_FLOAT_BINS = 1 << 18;
// With more of each bin in doubt than this, the exact tests cost more than float64 estimates do.
constexpr float MAX_DOUBTED_SHARE = 0x1p-11;

// Calls use(binning) with the bins over [low, high]. R is Bound<T> for integers between whole numbers,
// and else double.
template <typename T, typename R, typename Use>
__device__ __forceinline__ void with_binning(R low, R high, uint32_t bins, Use use) {
  if constexpr (opframe::is_same<T, float>) {  // Most GPUs are far slower in float64.
    const Binning<T, float> quick(low, high, bins);
    const bool fits = quick.low == low && quick.high == high && quick.width > MIN_FLOAT_WIDTH &&
                      max(-low, high) < MAX_FLOAT_BOUND && bins <= MAX_FLOAT_BINS;
    if (fits && quick.margin <= quick.width * MAX_DOUBTED_SHARE) return use(quick);
  }
  if constexpr (opframe::is_floating<R>) use(Binning<T, R>(low, high, bins));
  else use(IntegerBinning<T>(low, high, bins));
}

// The same, over the data if `parts` of its extremes were found. Whole warps call it.
template <typename T, typename R, typename Use>
__device__ __forceinline__ void with_binning(R low, R high, const Extremes<T>* found, int parts,
                                             uint32_t bins, Use use) {
  if (parts) {
    Extremes<T> range = Extremes<T>::none();
    for (int part = threadIdx.x % 32; part < parts; part += 32) range.add(found[part]);
    range.add_across_warp();
    low = range.low, high = range.high;
  }
  with_binning<T>(low, high, bins, use);
}
