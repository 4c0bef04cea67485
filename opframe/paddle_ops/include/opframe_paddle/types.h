// Dtypes, places and the small classes that Paddle's functions take.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "numbers.h"

#ifdef PADDLE_WITH_CUDA
#include <cuda_runtime.h>
using gpuStream_t = cudaStream_t;
#endif

namespace paddle {

using phi::dtype::bfloat16;
using phi::dtype::float16;
using complex64 = phi::dtype::complex<float>;
using complex128 = phi::dtype::complex<double>;

// Each dtype's enumerator, element type and NumPy name.
#define OPFRAME_DTYPES(each)                                                                      \
  each(BOOL, bool, "bool") each(UINT8, uint8_t, "uint8") each(INT8, int8_t, "int8")               \
  each(UINT16, uint16_t, "uint16") each(INT16, int16_t, "int16") each(UINT32, uint32_t, "uint32") \
  each(INT32, int32_t, "int32") each(UINT64, uint64_t, "uint64") each(INT64, int64_t, "int64")    \
  each(FLOAT32, float, "float32") each(FLOAT64, double, "float64")                                \
  each(COMPLEX64, ::paddle::complex64, "complex64")                                               \
  each(COMPLEX128, ::paddle::complex128, "complex128")                                            \
  each(FLOAT16, ::paddle::float16, "float16") each(BFLOAT16, ::paddle::bfloat16, "bfloat16")

#define OPFRAME_ENUMERATOR(enumerator, T, name) enumerator,
enum class DataType { UNDEFINED, OPFRAME_DTYPES(OPFRAME_ENUMERATOR) };
#undef OPFRAME_ENUMERATOR

size_t SizeOf(DataType dtype);
std::string DataTypeToString(DataType dtype);
inline std::ostream& operator<<(std::ostream& text, DataType dtype) {
  return text << DataTypeToString(dtype);
}

template <class T> struct CppTypeToDataType;
#define OPFRAME_TYPE_OF(enumerator, T, name)                          \
  template <> struct CppTypeToDataType<T> {                           \
    static constexpr DataType Type() { return DataType::enumerator; } \
  };
OPFRAME_DTYPES(OPFRAME_TYPE_OF)
#undef OPFRAME_TYPE_OF

enum class AllocationType : int8_t { UNDEFINED, CPU, GPU };
enum class PlaceType { kUNK, kCPU, kGPU };

// A call has one GPU, so every GPU place means that one, whatever its number.
class Place {
 public:
  Place() = default;
  Place(PlaceType type) : type_(AllocationType(type)) {}
  explicit Place(AllocationType type, int device = 0) : type_(type), device_(device) {}

  AllocationType GetType() const { return type_; }
  int8_t GetDeviceId() const { return device_; }
  std::string DebugString() const {
    if (type_ == AllocationType::GPU) return "Place(gpu:" + std::to_string(device_) + ")";
    return type_ == AllocationType::CPU ? "Place(cpu)" : "Place(undefined)";
  }
  friend bool operator==(const Place& a, const Place& b) { return a.type_ == b.type_; }
  friend bool operator!=(const Place& a, const Place& b) { return !(a == b); }
  friend std::ostream& operator<<(std::ostream& text, const Place& place) {
    return text << place.DebugString();
  }

 private:
  AllocationType type_ = AllocationType::UNDEFINED;
  int8_t device_ = 0;
};

struct CPUPlace : Place {
  CPUPlace() : Place(AllocationType::CPU) {}
};

struct GPUPlace : Place {
  explicit GPUPlace(int device = 0) : Place(AllocationType::GPU, device) {}
};

inline GPUPlace DefaultGPUPlace() { return GPUPlace(); }

struct IntArray : std::vector<int64_t> {
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> sizes) : vector(sizes) {}
  template <class T> IntArray(const std::vector<T>& sizes) : vector(sizes.begin(), sizes.end()) {}
  const std::vector<int64_t>& GetData() const { return *this; }
};

// An integer stays exact.
struct Scalar {
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  Scalar(T value) : whole(std::is_integral_v<T>), integer(whole ? int64_t(value) : 0), real(value) {}
  template <class T> T to() const { return whole ? T(integer) : T(real); }

  bool whole;
  int64_t integer;
  double real;
};

inline constexpr std::nullopt_t none = std::nullopt;

template <class T> struct optional : std::optional<T> {
  using std::optional<T>::optional;
  bool is_initialized() const { return this->has_value(); }
  T& get() { return this->value(); }
  const T& get() const { return this->value(); }
  T* get_ptr() { return *this ? &**this : nullptr; }
  const T* get_ptr() const { return *this ? &**this : nullptr; }
};

}  // namespace paddle

namespace phi {
using paddle::AllocationType, paddle::CPUPlace, paddle::GPUPlace, paddle::Place;
using paddle::bfloat16, paddle::complex128, paddle::complex64, paddle::float16;
using paddle::CppTypeToDataType, paddle::DataType, paddle::DataTypeToString, paddle::SizeOf;
using paddle::IntArray, paddle::Scalar;
}  // namespace phi
