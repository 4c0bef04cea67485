// From a flat position to coordinates and to an offset in a strided array, by multiplications.
// BITS is 32 or 64, and holds every position. layout.py packs these.
#pragma once

template <int BITS> struct Divisor {
  using Int = opframe::conditional_t<BITS == 64, uint64_t, uint32_t>;
  Int size, inverse;  // the largest Int, over `size`

  // Returns the quotient, and leaves the remainder in `value`.
  __device__ Int divide(Int& value) const {
    Int quotient;  // right, or one too small
    if constexpr (BITS == 64) quotient = __umul64hi(value, inverse);
    else quotient = __umulhi(value, inverse);
    value -= quotient * size;
    if (value >= size) value -= size, ++quotient;
    return quotient;
  }
};

// Axes of one element are left out, and so more than this would not fit in any memory.
constexpr int MAX_AXES = 40;

template <int BITS> struct Layout {
  int inner_axes;
  int64_t outer_stride;
  struct {
    Divisor<BITS> length;
    int64_t stride;
  } axes[MAX_AXES];  // innermost first

  __device__ int64_t offset(typename Divisor<BITS>::Int position) const {
    int64_t sum = 0;
    const auto step = [&](int axis) {
      const auto above = axes[axis].length.divide(position);
      sum += position * axes[axis].stride;
      position = above;
    };
    if (inner_axes) step(0);  // Most layouts have no more, and so skip the loop.
#pragma unroll 1
    for (int axis = 1; axis < inner_axes; ++axis) step(axis);
    return sum + position * outer_stride;
  }
};

// A contiguous array.
template <> struct Layout<0> {
  __device__ int64_t offset(int64_t position) const { return position; }
};
