// What every .cu file gets without an #include: fixed-width integers, opframe's dtypes, a few type
// traits, and the way to report an error in the data. It needs no CUDA header, which keeps
// compiles short.
#pragma once

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;

namespace opframe {

template <class A, class B> inline constexpr bool is_same = false;
template <class A> inline constexpr bool is_same<A, A> = true;

namespace detail {
template <bool, class A, class B> struct Choose { using type = A; };
template <class A, class B> struct Choose<false, A, B> { using type = B; };
}  // namespace detail

template <bool Condition, class A, class B>
using conditional_t = typename detail::Choose<Condition, A, B>::type;

// The unsigned integer as wide as T.
template <class T>
using bits_t = conditional_t<
    sizeof(T) == 1, uint8_t,
    conditional_t<sizeof(T) == 2, uint16_t, conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <class To, class From> __device__ __forceinline__ To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast needs two types of one size");
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// The half types only store: arithmetic on them is done in float.
struct float16 {
  uint16_t bits;
  float16() = default;
  __device__ explicit float16(float value) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  }
  __device__ operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

struct bfloat16 {
  uint16_t bits;
  bfloat16() = default;
  __device__ explicit bfloat16(float value) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const uint32_t wide = bit_cast<uint32_t>(value);
    bits = value != value ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
  }
  __device__ operator float() const { return bit_cast<float>(uint32_t(bits) << 16); }
};

// The float8 types can be moved, and have no arithmetic.
struct float8_e4m3fn {
  uint8_t bits;
};

struct float8_e5m2 {
  uint8_t bits;
};

// Aligned as its parts are, like NumPy's.
template <class T> struct complex {
  T real, imag;
};

template <class T> __device__ complex<T> operator+(complex<T> a, complex<T> b) {
  return {a.real + b.real, a.imag + b.imag};
}

template <class T>
using accumulator_t = conditional_t<is_same<T, float16> || is_same<T, bfloat16>, float, T>;

template <class T>
inline constexpr bool is_floating = is_same<accumulator_t<T>, float> || is_same<T, double>;

// N values that move in one load or store. The address must be aligned to match.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T v[N];
};

// The block's dynamic shared memory: the `shared=` bytes of the launch.
template <class T> __device__ __forceinline__ T* shared() {
  extern __shared__ __align__(16) unsigned char opframe_shared[];
  return reinterpret_cast<T*>(opframe_shared);
}

// This thread's number, and how many there are, along the grid's x.
__device__ __forceinline__ int64_t thread_index() {
  return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ int64_t thread_count() { return int64_t(gridDim.x) * blockDim.x; }

// What `ctx.verdict(message)` points to, in host memory.
struct Verdict {
  int64_t failed;
  int64_t values[3];
  int64_t settled;
};

// Records an error in the data; a, b and c fill the message's {0}, {1} and {2}. The kernel goes on,
// and must stay in bounds. Any thread may win each field, so only `a` should differ among threads.
__device__ inline void report(Verdict* verdict, int64_t a, int64_t b = 0, int64_t c = 0) {
  // One lane speaks for those that arrive together, as each write crosses the bus.
  const unsigned lane = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
  if (lane != __ffs(__activemask()) - 1) return;
  volatile Verdict* host = verdict;
  host->values[0] = a;
  host->values[1] = b;
  host->values[2] = c;
  __threadfence_system();
  host->failed = 1;
}

// Lets a call with an `early` verdict end. Every thread of a kernel may call this, if only earlier
// kernels report.
__device__ inline void settle(Verdict* verdict) {
  if (thread_index() == 0) static_cast<volatile Verdict*>(verdict)->settled = 1;
}

// A number that a reader can tell from whatever the memory held before, which so needs no clearing.
// The key must be new and random, as a mailbox's is. Half a write is never taken for a whole.
struct Sealed {
  volatile int64_t value, seal;

  __device__ void write(int64_t number, int64_t key) {
    value = number;
    seal = number ^ key;
  }
  __device__ int64_t wait(int64_t key) const {
    for (;;) {
      const int64_t number = value;
      if ((number ^ seal) == key) return number;
    }
  }
};

namespace detail {

// How Python must pack a parameter: a letter of its `struct` module or, for a struct,
// 256 * size + alignment.
template <class T> inline constexpr int format = 256 * sizeof(T) + alignof(T);
template <class T> inline constexpr int format<T*> = 'P';
template <> inline constexpr int format<bool> = '?';
template <> inline constexpr int format<int8_t> = 'b';
template <> inline constexpr int format<uint8_t> = 'B';
template <> inline constexpr int format<int16_t> = 'h';
template <> inline constexpr int format<uint16_t> = 'H';
template <> inline constexpr int format<int32_t> = 'i';
template <> inline constexpr int format<uint32_t> = 'I';
template <> inline constexpr int format<long> = 'l';
template <> inline constexpr int format<unsigned long> = 'L';
template <> inline constexpr int format<int64_t> = 'q';
template <> inline constexpr int format<uint64_t> = 'Q';
template <> inline constexpr int format<float> = 'f';
template <> inline constexpr int format<double> = 'd';

// The mangled name of `signature<format...>` tells Python a kernel's parameters.
template <int... Formats> __global__ void signature() {}
template <class... Parameters> __device__ constexpr auto signature_of(void (*)(Parameters...)) {
  return &signature<format<Parameters>...>;
}

}  // namespace detail
}  // namespace opframe
