// What every mode kernel starts from: a row of x, and its values as ordered keys.
#pragma once

#include <opframe/keys.cuh>
#include <opframe/warp.cuh>

constexpr unsigned ALL_LANES = 0xffffffffu;

template <typename T>
using Key = opframe::signed_key_t<T>;

// The largest key. Every NaN has it, and so has the padding past a row's end; neither is counted.
// For integers it is a real value too, which only its position tells from padding.
template <typename T>
constexpr Key<T> TOP = opframe::MAX_KEY<T> / 2;

// Loaded values wait in a register each, as their bits. These are the padding's, which no bool has.
template <typename T>
constexpr Key<T> PADDING = opframe::is_same<T, bool>                  ? 256
                           : opframe::is_same<T, opframe::bits_t<T>> ? Key<T>(opframe::MAX_KEY<T>)
                                                                     : TOP<T>;

template <typename T>
__device__ __forceinline__ Key<T> key_of(Key<T> bits) {
  if constexpr (opframe::is_same<T, bool>) return bits == PADDING<T> ? TOP<T> : ~TOP<T> + (bits != 0);
  else return opframe::to_signed_key(opframe::bit_cast<T>(opframe::bits_t<T>(bits)));
}

// One row of an x shaped (outer, length, inner). Rows are numbered as the outputs are.
template <typename T>
struct Row {
  const T* first;
  int64_t stride;

  __device__ Row(const T* x, int64_t row, int64_t length, int64_t inner) : stride(inner) {
    first = x + (inner == 1 ? row * length : row / inner * length * inner + row % inner);
  }

  __device__ T operator[](int64_t position) const { return first[position * stride]; }

  // The value at `position`, whose key is known. Only a zero or a NaN has to be read again.
  __device__ T value(Key<T> key, int64_t position) const {
    if constexpr (opframe::is_floating<T>) {
      if (key == 0 || key == TOP<T>) return (*this)[position];
    }
    return opframe::from_key<T>(opframe::key_t<T>(key) - ~TOP<T>);
  }

  // The bits at start, start + STEP, ...; those at or past start + left are padding.
  template <int STEP, int N>
  __device__ void load(Key<T> (&bits)[N], int64_t start, int left) const {
    const auto* source = reinterpret_cast<const opframe::bits_t<T>*>(first);
    if (stride == 1 && left > (N - 1) * STEP) {  // the usual case: no test or sum for each load
#pragma unroll
      for (int i = 0; i < N; ++i) bits[i] = source[start + i * STEP];
    } else {
      source += start * stride;
#pragma unroll
      for (int i = 0; i < N; ++i, source += STEP * stride) {
        bits[i] = i * STEP < left ? *source : PADDING<T>;
      }
    }
  }
};

template <typename T, int N>
__device__ __forceinline__ void to_keys(Key<T> (&keys)[N], const Key<T> (&bits)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) keys[i] = key_of<T>(bits[i]);
}

// A block works on WIDTH neighbouring rows at once, and lane l on row l % WIDTH. Along an axis that
// is not the last their values lie side by side, so those lanes share a sector of memory.
template <int WIDTH>
struct Abreast {
  static constexpr int STEP = 32 / WIDTH;  // lanes to a row, in each warp

  __device__ static uint32_t row() { return threadIdx.x % WIDTH; }

  // When each thread loads N values, a warp takes STEP * N of each row, and a lane every STEPth of
  // those. This is where the thread's first one is.
  template <int N>
  __device__ static int first() {
    return threadIdx.x / 32 * (STEP * N) + threadIdx.x % 32 / WIDTH;
  }

  // Whether what all lanes of a row agree on holds for any row.
  __device__ static bool any_row(bool holds) {
    return WIDTH == 1 ? holds : __any_sync(ALL_LANES, holds);
  }

  // Reductions over the warp's lanes that have this row, in all of them.
  template <typename Int>
  __device__ static Int largest(Int value) {
    return WIDTH == 1 ? opframe::warp_max(value) : reduce(value, [](Int a, Int b) { return max(a, b); });
  }

  __device__ static uint32_t sum(uint32_t value) {
    return WIDTH == 1 ? opframe::warp_sum(value) : reduce(value, [](auto a, auto b) { return a + b; });
  }

  template <typename Int, typename Join>
  __device__ static Int reduce(Int value, Join join) {
#pragma unroll
    for (int distance = 16; distance >= WIDTH; distance /= 2) {
      value = join(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
  }
};
