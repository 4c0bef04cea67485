// Paddle's functions, by name. It gives the flat result in float64, and its shape and element size.
#include "paddle/extension.h"

using paddle::Tensor;
using namespace paddle::experimental;

static Tensor named(const Tensor& x, const Tensor& y, const std::string& name) {
#define CASE(...) if (name == #__VA_ARGS__) return __VA_ARGS__;
  const Tensor i = x.cast(paddle::DataType::INT32), mask = greater_than(x, y);
  const Tensor rows = reshape(argmax(x, 0), {-1, 1});
  CASE(abs(x)) CASE(ceil(x)) CASE(cos(x)) CASE(exp(x)) CASE(floor(x)) CASE(isfinite(log(x)))
  CASE(isinf(x / 0)) CASE(isnan(sqrt(x))) CASE(relu(x)) CASE(rsqrt(square(x))) CASE(sigmoid(x))
  CASE(sin(x)) CASE(tanh(x)) CASE(x - y) CASE(x / y) CASE(i / 2) CASE(equal(x, y))
  CASE(not_equal(x, y)) CASE(less_than(x, y)) CASE(less_equal(x, y)) CASE(greater_equal(x, y))
  CASE(maximum(x, y)) CASE(minimum(x, y)) CASE(masked_select(x, mask)) CASE(where(mask, x, y))
  CASE(max(x, {1}, true)) CASE(min(x)) CASE(mean(x, {0})) CASE(sum(i, {-1})) CASE(argmin(x, 1, true))
  CASE(clip(x, -1, 2)) CASE(concat({x, y}, 1)) CASE(stack({x, y}, 1)) CASE(transpose(x, {1, 0}))
  CASE(gather(x, rows)) CASE(matmul(x, y, true)) CASE(scale(x, 2, 1, false)) CASE(assign(x))
  CASE(cumsum(i, 0)) CASE(cumsum(x, 1, false, true, true)) CASE(cumsum(x, 0, true))
  CASE(std::get<0>(argsort(x))) CASE(std::get<1>(argsort(x, 1, true, true)))
  CASE(reshape(x, {0, -1, 1})) CASE(ones_like(i)) CASE(full({2}, 1.5, x.dtype(), x.place()))
  CASE(full({}, (int64_t(1) << 53) + 1, paddle::DataType::INT64, x.place()) - (int64_t(1) << 53))
  PD_THROW("no function ", name);
}

std::vector<Tensor> evaluate(const Tensor& x, const Tensor& y, const std::string& name) {
  const Tensor result = named(x, y, name);
  std::vector<int64_t> about = result.shape();
  about.push_back(phi::SizeOf(result.dtype()));
  Tensor described = empty({int64_t(about.size())}, paddle::DataType::INT64);
  std::copy(about.begin(), about.end(), described.data<int64_t>());
  return {reshape(result.cast(paddle::DataType::FLOAT64), {-1}), described};
}

static std::vector<std::vector<int64_t>> shapes(std::vector<int64_t>, std::vector<int64_t>) {
  return {{-1}, {-1}};
}
static std::vector<paddle::DataType> dtypes(paddle::DataType, paddle::DataType) {
  return {paddle::DataType::FLOAT64, paddle::DataType::INT64};
}
PD_BUILD_OP(evaluate)
    .Inputs({"x", "y"})
    .Outputs({"values", "about"})
    .Attrs({"name: std::string"})
    .SetKernelFn(PD_KERNEL(evaluate))
    .SetInferShapeFn(PD_INFER_SHAPE(shapes))
    .SetInferDtypeFn(PD_INFER_DTYPE(dtypes));
