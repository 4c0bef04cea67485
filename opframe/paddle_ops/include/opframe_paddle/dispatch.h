// The macros that call a lambda with `data_t` set to a dtype's element type.
#pragma once

#include "errors.h"
#include "types.h"

namespace opframe_paddle {
template <paddle::DataType> struct Element;
#define OPFRAME_ELEMENT(enumerator, T, name) \
  template <> struct Element<paddle::DataType::enumerator> { using type = T; };
OPFRAME_DTYPES(OPFRAME_ELEMENT)
#undef OPFRAME_ELEMENT
}  // namespace opframe_paddle

#define OPFRAME_CASE(dtype, ...)                                    \
  opframe_allowed.push_back(dtype);                                 \
  if (opframe_dtype == dtype) {                                     \
    using data_t = typename ::opframe_paddle::Element<dtype>::type; \
    __VA_ARGS__();                                                  \
    return;                                                         \
  }
#define OPFRAME_PAIR(a, b, ...) \
  OPFRAME_CASE(::paddle::DataType::a, __VA_ARGS__) OPFRAME_CASE(::paddle::DataType::b, __VA_ARGS__)

#define OPFRAME_FLOATS(...) OPFRAME_PAIR(FLOAT32, FLOAT64, __VA_ARGS__)
#define OPFRAME_HALVES(...) OPFRAME_PAIR(FLOAT16, BFLOAT16, __VA_ARGS__)
#define OPFRAME_COMPLEX(...) OPFRAME_PAIR(COMPLEX64, COMPLEX128, __VA_ARGS__)
#define OPFRAME_INTEGERS(...)                                                      \
  OPFRAME_PAIR(UINT8, INT8, __VA_ARGS__) OPFRAME_PAIR(INT16, INT32, __VA_ARGS__) \
  OPFRAME_CASE(::paddle::DataType::INT64, __VA_ARGS__)

#define OPFRAME_DISPATCH(dtype, name, ...)                                               \
  [&] {                                                                                  \
    const ::paddle::DataType opframe_dtype = dtype;                                      \
    std::vector<::paddle::DataType> opframe_allowed;                                     \
    __VA_ARGS__                                                                          \
    OPFRAME_FAIL("type", "", name, " takes ", ::opframe_paddle::listed(opframe_allowed), \
                 "; got ", opframe_dtype);                                               \
  }()

namespace opframe_paddle {
std::string listed(const std::vector<paddle::DataType>& dtypes);
}

#define PD_DISPATCH_FLOATING_TYPES(dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__))
#define PD_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_INTEGERS(__VA_ARGS__))
#define PD_DISPATCH_COMPLEX_TYPES(dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_HALF_TYPES(dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__) OPFRAME_HALVES(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__) OPFRAME_INTEGERS(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES(dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__) OPFRAME_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES(dtype, name, ...)         \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__) OPFRAME_INTEGERS(__VA_ARGS__) \
                   OPFRAME_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_COMPLEX_AND_1_TYPE(extra, dtype, name, ...)         \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__) OPFRAME_COMPLEX(__VA_ARGS__) \
                   OPFRAME_CASE(extra, __VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_COMPLEX_AND_2_TYPES(extra, another, dtype, name, ...) \
  OPFRAME_DISPATCH(dtype, name, OPFRAME_FLOATS(__VA_ARGS__) OPFRAME_COMPLEX(__VA_ARGS__)   \
                   OPFRAME_CASE(extra, __VA_ARGS__) OPFRAME_CASE(another, __VA_ARGS__))
