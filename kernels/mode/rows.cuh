// What every mode kernel starts from: a row of x, and its values as integer keys that order as the
// values do. Equal values have one key, both zeros included.
#pragma once

constexpr unsigned ALL_LANES = 0xffffffffu;

// A value's bits as a signed integer, and the same widened to what registers and atomics hold.
template <typename T>
using Bits = opframe::conditional_t<sizeof(T) == 2, int16_t,
                                    opframe::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;
template <typename T>
using Key = opframe::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

// The largest key. Every NaN has it, and so has the padding past a row's end; neither is counted.
// For integers it is a real value too, which only its position tells from padding.
template <typename Signed>
constexpr Signed TOP = Signed(~0ull >> (65 - 8 * sizeof(Signed)));

template <typename T>
constexpr Key<T> INFINITY_BITS = Key<T>(opframe::is_same<T, opframe::float16>    ? 0x7c00
                                        : opframe::is_same<T, opframe::bfloat16> ? 0x7f80
                                        : sizeof(T) == 4                         ? 0x7f800000
                                                                                 : 0x7ffll << 52);

template <typename T>
__device__ __forceinline__ Key<T> key_of(Key<T> bits) {
  if constexpr (opframe::is_floating<T>) {
    const Key<T> magnitude = bits & TOP<Bits<T>>;
    return magnitude > INFINITY_BITS<T> ? TOP<Key<T>> : bits < 0 ? -magnitude : magnitude;
  } else {
    return bits;
  }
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
      if (key == 0 || key == TOP<Key<T>>) return (*this)[position];
      if (key < 0) key = -key | ~TOP<Bits<T>>;
    }
    return opframe::bit_cast<T>(Bits<T>(key));
  }

  // The bits at start, start + STEP, ...; those at or past start + left are padding.
  template <int STEP, int N>
  __device__ void load(Key<T> (&bits)[N], int64_t start, int left) const {
    const Bits<T>* source = reinterpret_cast<const Bits<T>*>(first);
    if (stride == 1 && left > (N - 1) * STEP) {  // the usual case: no test or sum for each load
#pragma unroll
      for (int i = 0; i < N; ++i) bits[i] = source[start + i * STEP];
    } else {
      source += start * stride;
#pragma unroll
      for (int i = 0; i < N; ++i, source += STEP * stride) {
        bits[i] = i * STEP < left ? *source : TOP<Bits<T>>;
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

  // The largest value among the warp's lanes that have this row, in all of them.
  template <typename Int>
  __device__ static Int largest(Int value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Int) == 4 && WIDTH == 1) return __reduce_max_sync(ALL_LANES, value);
#endif
#pragma unroll
    for (int distance = 16; distance >= WIDTH; distance /= 2) {
      value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
  }

  __device__ static uint32_t sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (WIDTH == 1) return __reduce_add_sync(ALL_LANES, value);
#endif
#pragma unroll
    for (int distance = 16; distance >= WIDTH; distance /= 2) {
      value += __shfl_xor_sync(ALL_LANES, value, distance);
    }
    return value;
  }
};
