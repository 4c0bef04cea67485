// Where the groups are written.
#pragma once

#include "../common/sort/kinds.cuh"

// An array of int32 or int64, or none. Its width is known only at run time, which spares variants.
struct Indices {
  void* data;
  int64_t wide;

  __device__ explicit operator bool() const { return data; }
  __device__ int64_t get(int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
  __device__ void set(int64_t i, int64_t value) const {
    if (wide) static_cast<int64_t*>(data)[i] = value;
    else static_cast<int32_t*>(data)[i] = value;
  }
  // The same, leaving the cache to other data.
  __device__ void stream(int64_t i, int64_t value) const {
    if (wide) __stcs(static_cast<int64_t*>(data) + i, value);
    else __stcs(static_cast<int32_t*>(data) + i, int32_t(value));
  }
};

// As cuda_outputs.py packs it. What is not wanted is null.
template <typename Bits>
struct Outputs {
  Bits* values;
  Indices firsts, inverse, counts;
  const uint64_t* first_zero;  // as in elements.cuh
  Kind kind;

  __device__ void set_value(int64_t rank, opframe::key_t<Bits> key) const {
    if (!values) return;
    const bool minus_zero = kind >= FLOAT && key == SIGN_BIT<Bits> && ~*first_zero & 1;
    values[rank] = minus_zero ? SIGN_BIT<Bits> : bits_of<Bits>(key, kind);
  }

  // The value and the first position, for a caller that knows it. This needs no `first_zero`.
  __device__ void set_first(int64_t rank, opframe::key_t<Bits> key, const Bits* x, int64_t first) const {
    const bool lossy = kind >= FLOAT && (key == SIGN_BIT<Bits> || key == opframe::MAX_KEY<Bits>);
    if (values) values[rank] = lossy ? x[first] : bits_of<Bits>(key, kind);
    if (firsts) firsts.set(rank, first);
  }
};
