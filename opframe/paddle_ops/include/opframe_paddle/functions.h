// Paddle's functions on tensors. Those that compute are done in Python: see functions.py.
#pragma once

#include <tuple>

#include "value.h"

namespace paddle {
namespace experimental {

using paddle::DataType, paddle::IntArray, paddle::Scalar, paddle::SizeOf, paddle::Tensor;

Tensor empty(const IntArray& shape, DataType dtype = DataType::FLOAT32,
             const Place& place = CPUPlace());
Tensor full(const IntArray& shape, const Scalar& value, DataType dtype = DataType::FLOAT32,
            const Place& place = CPUPlace());
Tensor zeros(const IntArray& shape, DataType dtype = DataType::FLOAT32,
             const Place& place = CPUPlace());
Tensor ones(const IntArray& shape, DataType dtype = DataType::FLOAT32,
            const Place& place = CPUPlace());
Tensor empty_like(const Tensor& x, DataType dtype = {}, const Place& place = {});
Tensor full_like(const Tensor& x, const Scalar& value, DataType dtype = {}, const Place& place = {});
Tensor zeros_like(const Tensor& x, DataType dtype = {}, const Place& place = {});
Tensor ones_like(const Tensor& x, DataType dtype = {}, const Place& place = {});
Tensor assign(const Tensor& x);
Tensor copy_to(const Tensor& x, const Place& place, bool blocking);
Tensor reshape(const Tensor& x, const IntArray& shape);

#define OPFRAME_IN_PYTHON(name, parameters, ...) \
  inline Tensor name parameters { return opframe_paddle::ask_python(#name, {__VA_ARGS__}).tensor; }
#define OPFRAME_UNARY(name) OPFRAME_IN_PYTHON(name, (const Tensor& x), x)
#define OPFRAME_BINARY(name) OPFRAME_IN_PYTHON(name, (const Tensor& x, const Tensor& y), x, y)
#define OPFRAME_OPERATOR(op, name)                                    \
  OPFRAME_BINARY(name)                                                \
  inline Tensor operator op(const Tensor& x, const Tensor& y) { return name(x, y); } \
  inline Tensor operator op(const Tensor& x, const Scalar& y) {       \
    return name(x, full({}, y, x.dtype(), x.place()));                \
  }
#define OPFRAME_REDUCTION(name)                                                              \
  OPFRAME_IN_PYTHON(name, (const Tensor& x, const IntArray& axis = {}, bool keepdim = false), \
                    x, axis.GetData(), keepdim)
#define OPFRAME_POSITION(name)                                                                  \
  OPFRAME_IN_PYTHON(name, (const Tensor& x, const Scalar& axis, bool keepdims = false,          \
                           bool flatten = false, DataType dtype = DataType::INT64),             \
                    x, axis, keepdims, flatten, dtype)

OPFRAME_UNARY(abs) OPFRAME_UNARY(ceil) OPFRAME_UNARY(cos) OPFRAME_UNARY(exp) OPFRAME_UNARY(floor)
OPFRAME_UNARY(isfinite) OPFRAME_UNARY(isinf) OPFRAME_UNARY(isnan) OPFRAME_UNARY(log)
OPFRAME_UNARY(relu) OPFRAME_UNARY(rsqrt) OPFRAME_UNARY(sigmoid) OPFRAME_UNARY(sin)
OPFRAME_UNARY(sqrt) OPFRAME_UNARY(square) OPFRAME_UNARY(tanh)
OPFRAME_OPERATOR(+, add) OPFRAME_OPERATOR(-, subtract)
OPFRAME_OPERATOR(*, multiply) OPFRAME_OPERATOR(/, divide)
OPFRAME_BINARY(equal) OPFRAME_BINARY(not_equal) OPFRAME_BINARY(less_than) OPFRAME_BINARY(less_equal)
OPFRAME_BINARY(greater_than) OPFRAME_BINARY(greater_equal)
OPFRAME_BINARY(maximum) OPFRAME_BINARY(minimum) OPFRAME_BINARY(masked_select)
OPFRAME_REDUCTION(max) OPFRAME_REDUCTION(min) OPFRAME_REDUCTION(mean)
OPFRAME_POSITION(argmax) OPFRAME_POSITION(argmin)

OPFRAME_IN_PYTHON(cast, (const Tensor& x, DataType dtype), x, dtype)
OPFRAME_IN_PYTHON(clip, (const Tensor& x, const Scalar& min, const Scalar& max), x, min, max)
OPFRAME_IN_PYTHON(concat, (const std::vector<Tensor>& x, const Scalar& axis = 0), x, axis)
OPFRAME_IN_PYTHON(stack, (const std::vector<Tensor>& x, int axis = 0), x, axis)
OPFRAME_IN_PYTHON(transpose, (const Tensor& x, const std::vector<int>& perm), x, perm)
OPFRAME_IN_PYTHON(where, (const Tensor& mask, const Tensor& x, const Tensor& y), mask, x, y)
OPFRAME_IN_PYTHON(gather, (const Tensor& x, const Tensor& index, const Scalar& axis = 0),
                  x, index, axis)
OPFRAME_IN_PYTHON(matmul, (const Tensor& x, const Tensor& y, bool transpose_x = false,
                           bool transpose_y = false),
                  x, y, transpose_x, transpose_y)
OPFRAME_IN_PYTHON(scale, (const Tensor& x, const Scalar& scale = 1.0, const Scalar& bias = 0.0,
                          bool bias_after_scale = true),
                  x, scale, bias, bias_after_scale)
OPFRAME_IN_PYTHON(sum, (const Tensor& x, const IntArray& axis = {}, DataType dtype = {},
                        bool keepdim = false),
                  x, axis.GetData(), dtype, keepdim)
OPFRAME_IN_PYTHON(cumsum, (const Tensor& x, const Scalar& axis = -1, bool flatten = false,
                           bool exclusive = false, bool reverse = false),
                  x, axis, flatten, exclusive, reverse)

#undef OPFRAME_IN_PYTHON
#undef OPFRAME_UNARY
#undef OPFRAME_BINARY
#undef OPFRAME_OPERATOR
#undef OPFRAME_REDUCTION
#undef OPFRAME_POSITION

// It is always stable.
inline std::tuple<Tensor, Tensor> argsort(const Tensor& x, int axis = -1, bool descending = false,
                                          bool stable = false) {
  const auto pair = opframe_paddle::ask_python("argsort", {x, axis, descending}).items;
  return {pair[0].tensor, pair[1].tensor};
}

}  // namespace experimental

using namespace experimental;
// Lookup by the arguments' namespace does not follow the line above.
using experimental::operator+, experimental::operator-, experimental::operator*;
using experimental::operator/;

}  // namespace paddle
