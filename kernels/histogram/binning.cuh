// The range of a histogram, and the bin of a value. Floats take the steps that Paddle does, in the
// same precision, so a value on an edge lands in the same bin. Integers are binned exactly.
#pragma once

constexpr uint32_t NO_BIN = 0xffffffffu;

template <typename T>
using Bound = opframe::conditional_t<opframe::is_floating<T>, T, int64_t>;

template <typename T>
struct Extremes {
  Bound<T> low, high;

  // Those of no values.
  __device__ static Extremes none() {
    if constexpr (opframe::is_floating<T>) {
      const T infinity = opframe::bit_cast<float>(0x7f800000);
      return {infinity, -infinity};
    } else {
      return {0x7fffffffffffffff, -0x7fffffffffffffff - 1};
    }
  }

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

template <typename T, bool FLOATING = opframe::is_floating<T>>
struct Binning {
  T low, high, scale = 1, width;
  uint32_t bins;

  __device__ Binning(Extremes<T> range, uint32_t bins)
      : low(range.low), high(range.high), bins(bins) {
    if (low == high) low -= 1, high += 1;
    // Scaling by a power of two changes no rounding, and keeps a very wide range from overflowing.
    if (!((high - low) * T(bins) < Extremes<T>::none().low)) scale = 0x1p-34;
    width = high * scale - low * scale;
    if (width == 0) width = 1;
  }

  __device__ uint32_t bin_of(T value) const {
    if (!(value >= low && value <= high)) return NO_BIN;
    return min(uint32_t((value * scale - low * scale) * T(bins) / width), bins - 1);
  }

  __device__ double bins_per_unit() const { return bins * double(scale) / width; }
};

template <typename T>
struct Binning<T, false> {
  uint64_t low, width, whole;  // width = whole * bins + rest
  uint32_t bins, rest;
  double estimate;

  __device__ Binning(Extremes<T> range, uint32_t bins) : low(range.low), bins(bins) {
    width = uint64_t(range.high) - low;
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

// The bins over [low, high], or over the data if `parts` of its extremes were found.
// Whole warps must call it.
template <typename T>
__device__ Binning<T> make_binning(Bound<T> low, Bound<T> high, const Extremes<T>* found, int parts,
                                   uint32_t bins) {
  Extremes<T> range = parts ? Extremes<T>::none() : Extremes<T>{low, high};
  for (int part = threadIdx.x % 32; part < parts; part += 32) range.add(found[part]);
  range.add_across_warp();
  return {range, bins};
}
