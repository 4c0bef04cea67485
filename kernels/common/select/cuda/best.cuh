// Where `top_k` puts its results.
#pragma once

#include "row.cuh"

// As best.py packs it. Both results are (outer, k, inner), and a kernel's row 0 is `first_row`.
template <class T> struct Best {
  T* out;
  int64_t* indices;
  int64_t k, inner, first_row;
  uint64_t flip;

  __device__ Order<T> order() const { return Order<T>(flip); }

  // The place of a row's first result.
  __device__ int64_t start(int64_t row) const {
    row += first_row;
    return inner == 1 ? row * k : row / inner * k * inner + row % inner;
  }

  __device__ void write(int64_t start, int64_t rank, Key<T> key, int64_t position,
                        const T* element) const {
    out[start + rank * inner] = order().element(key, element);
    indices[start + rank * inner] = position;
  }
};
