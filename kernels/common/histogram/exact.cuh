// Sums that do not depend on their order: weights become 128-bit integers. Integer weights fit as
// they are. Floats are counted in a unit, a power of two that `Scale` picks from the data.
#pragma once
#include "../ids.cuh"

struct alignas(16) Wide {
  uint64_t low, high;  // Two's complement.
  __device__ explicit operator bool() const { return low | high; }
};

__device__ __forceinline__ Wide operator+(Wide a, Wide b) {
  const uint64_t low = a.low + b.low;
  return {low, a.high + b.high + (low < a.low)};
}

__device__ __forceinline__ Wide operator-(Wide a) { return {-a.low, ~a.high + !a.low}; }

// Sums are added to a word at a time, each carry by the thread that caused it.
__device__ __forceinline__ void table_add(Wide* sum, Wide term) {
  const bool carry = term.low && atomicAdd(&sum->low, term.low) > ~term.low;
  if (term.high + carry) atomicAdd(&sum->high, term.high + carry);
}

// In shared memory, only 32-bit additions are single instructions that never have to retry.
__device__ __forceinline__ void shared_add(Wide* sum, Wide term) {
  const auto words = opframe::bit_cast<opframe::Pack<uint32_t, 4>>(term);
  uint64_t part = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    part = (part >> 32) + words.v[i];
    // The high words are mostly zero, or all ones with a carry. For the low ones a test costs more.
    if (i < 2 || uint32_t(part)) part += atomicAdd(reinterpret_cast<uint32_t*>(sum) + i, uint32_t(part));
  }
}

// Exponents below are float64's biased ones: a weight is mantissa * 2^(exponent - EXPONENT_BIAS).
constexpr int EXPONENT_BIAS = 1075, MANTISSA_BITS = 53, NOT_FINITE = 2047;
// Flags in a bin's top exponent. A NaN sets both.
constexpr uint32_t PLUS_INFINITY = 1 << 12, MINUS_INFINITY = 1 << 13;

__device__ __forceinline__ int exponent_of(double weight) {
  return max(int(opframe::bit_cast<uint64_t>(weight) >> 52 & NOT_FINITE), 1);
}

// What scale.cu finds out about float weights. It starts as zeros.
struct Exponents {
  uint32_t top;
  uint32_t depth;        // NOT_FINITE + MANTISSA_BITS less the exponent of the lowest bit in use
  uint32_t bin_tops[1];  // One per bin, filled only if the weights are `spread`.
};

// Mostly one unit serves all bins, and sums are exact. Weights that are `spread` over more than 128
// bits can hold get a unit per bin, which keeps 127 - log2(n) bits below the bin's largest weight.
struct Scale {
  const uint32_t* bin_tops = nullptr;
  int64_t bins;
  int unit = EXPONENT_BIAS, below_top;
  bool spread = false;

  __device__ Scale(const Exponents* found, int64_t n, int64_t bins) : bins(bins) {
    if (!found) return;
    bin_tops = found->bin_tops;
    below_top = 127 - MANTISSA_BITS - (64 - __clzll(n));
    unit = NOT_FINITE + MANTISSA_BITS - int(found->depth);
    spread = found->top == NOT_FINITE || int(found->top) - below_top > unit;
  }

  __device__ uint32_t top_of(uint64_t bin) const { return spread && bin < bins ? bin_tops[bin] : 0; }
  __device__ int unit_of(uint64_t bin) const { return spread ? int(top_of(bin)) - below_top : unit; }
};

template <class W> __device__ __forceinline__ Wide to_wide(W weight, const Scale& scale, uint64_t bin) {
  if constexpr (opframe::is_floating<W>) {
    // The weight is size * 2^shift units. There is no branch here, as each element pays for one.
    using Float = opframe::accumulator_t<W>;
    using Bits = opframe::bits_t<Float>;
    constexpr int FRACTION = sizeof(Float) == 4 ? 23 : 52, BIAS = sizeof(Float) == 4 ? 150 : 1075;
    const Bits bits = opframe::bit_cast<Bits>(Float(weight)), magnitude = bits << 1 >> 1;
    const int exponent = max(int(magnitude >> FRACTION), 1);
    const int shift = exponent + (EXPONENT_BIAS - BIAS) - scale.unit_of(bin);
    const Bits size = (magnitude - (Bits(exponent - 1) << FRACTION)) >> min(max(-shift, 0), FRACTION + 1);
    const int64_t value = bits == magnitude ? int64_t(size) : -int64_t(size);
    const int within = max(shift, 0) & 63;
    const uint64_t low = uint64_t(value) << within, high = value >> 1 >> (63 - within);
    return {shift < 64 ? low : 0, shift < 64 ? high : low};
  } else {
    const auto number = number_of(weight);
    return {uint64_t(number), number >= 0 ? 0 : ~0ull};
  }
}

// A bin's sum as a float or a double, rounded once.
template <class Out> __device__ Out from_wide(Wide sum, const Scale& scale, int64_t bin) {
  if (const uint32_t flags = scale.top_of(bin) & (PLUS_INFINITY | MINUS_INFINITY)) {
    const uint64_t bits = flags == PLUS_INFINITY ? 0x7ff0 : flags == MINUS_INFINITY ? 0xfff0 : 0x7ff8;
    return Out(opframe::bit_cast<double>(bits << 48));
  }
  const bool negative = int64_t(sum.high) < 0;
  if (negative) sum = -sum;
  // Keep the top 64 bits, and in the last of them whether any bit below was set.
  const int shift = 64 - __clzll(sum.high);
  const uint64_t top =
      shift ? sum.high << (64 - shift) | sum.low >> shift | (sum.low << (64 - shift) != 0) : sum.low;
  const double size = ldexp(double(Out(top)), shift + scale.unit_of(bin) - EXPONENT_BIAS);
  return Out(negative ? -size : size);
}
