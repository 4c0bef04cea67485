// The element types that C++ lacks, for both the host and the device.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define HOSTDEVICE __host__ __device__
#else
#define HOSTDEVICE
#endif

namespace opframe_paddle {

template <class To, class From> HOSTDEVICE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Each format rounds to the nearest, and halves to even.
struct Ieee16 {
  HOSTDEVICE static uint16_t narrow(float value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half(value));
#else
    const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
    const float size = std::fabs(value);
    if (!(size < 65520.f)) return sign | (size != size ? 0x7e00 : 0x7c00);
    if (size < 0x1p-14f) return sign | uint32_t(std::nearbyint(size * 0x1p24f));
    const uint32_t bits = same_bits<uint32_t>(size) - ((127 - 15) << 23);
    return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
#endif
  }
  HOSTDEVICE static float widen(uint16_t bits) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t size = bits & 0x7fff, bias = size < 0x7c00 ? 127 - 15 : 255 - 31;
    const float value = size < 0x400 ? size * 0x1p-24f : same_bits<float>((size << 13) + (bias << 23));
    return bits >> 15 ? -value : value;
#endif
  }
};

struct Brain16 {
  HOSTDEVICE static uint16_t narrow(float value) {
    const uint32_t bits = same_bits<uint32_t>(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  HOSTDEVICE static float widen(uint16_t bits) { return same_bits<float>(uint32_t(bits) << 16); }
};

// Arithmetic is done in float. Between two halves the result is a half again.
template <class Format> struct Half {
  uint16_t x;

  Half() = default;
  template <class T> HOSTDEVICE explicit Half(T value) : x(Format::narrow(float(value))) {}
  template <class T> HOSTDEVICE Half& operator=(T value) { return *this = Half(value); }
  HOSTDEVICE operator float() const { return Format::widen(x); }
  HOSTDEVICE Half operator-() const { return Half(-float(*this)); }
#ifdef __CUDACC__
  HOSTDEVICE __half to_half() const { return __half(float(*this)); }
  HOSTDEVICE __nv_bfloat16 to_nv_bfloat16() const { return __nv_bfloat16(float(*this)); }
#endif

#define OPFRAME_ARITHMETIC(op)                                                            \
  HOSTDEVICE friend Half operator op(Half a, Half b) { return Half(float(a) op float(b)); } \
  HOSTDEVICE Half& operator op##=(float other) { return *this = float(*this) op other; }
  OPFRAME_ARITHMETIC(+)
  OPFRAME_ARITHMETIC(-)
  OPFRAME_ARITHMETIC(*)
  OPFRAME_ARITHMETIC(/)
#undef OPFRAME_ARITHMETIC
};

}  // namespace opframe_paddle

namespace phi::dtype {

using float16 = opframe_paddle::Half<opframe_paddle::Ieee16>;
using bfloat16 = opframe_paddle::Half<opframe_paddle::Brain16>;

template <class T> struct complex {
  T real, imag;

  complex() = default;
  HOSTDEVICE complex(T real, T imag = 0) : real(real), imag(imag) {}
  HOSTDEVICE complex operator-() const { return {-real, -imag}; }
  HOSTDEVICE friend complex operator+(complex a, complex b) {
    return {a.real + b.real, a.imag + b.imag};
  }
  HOSTDEVICE friend complex operator-(complex a, complex b) { return a + -b; }
  HOSTDEVICE friend complex operator*(complex a, complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }
  // Scaling the divisor first keeps its square in range.
  HOSTDEVICE friend complex operator/(complex a, complex b) {
    const T scale = std::fmax(std::fabs(b.real), std::fabs(b.imag));
    const complex turn(b.real / scale, -b.imag / scale), top = a * turn;
    const T bottom = (b * turn).real;
    return {top.real / bottom, top.imag / bottom};
  }
  HOSTDEVICE friend bool operator==(complex a, complex b) {
    return a.real == b.real && a.imag == b.imag;
  }
  HOSTDEVICE friend bool operator!=(complex a, complex b) { return !(a == b); }
  HOSTDEVICE complex& operator+=(complex other) { return *this = *this + other; }
  HOSTDEVICE complex& operator-=(complex other) { return *this = *this - other; }
  HOSTDEVICE complex& operator*=(complex other) { return *this = *this * other; }
  HOSTDEVICE complex& operator/=(complex other) { return *this = *this / other; }
};

}  // namespace phi::dtype
