// The ways in which an op can fail, and the element types.
#include "paddle/extension.h"

using paddle::Tensor;

std::vector<Tensor> fail(const Tensor& x, const std::string& how) {
  Tensor scratch = paddle::empty_like(x);
  PD_CHECK(how != "check", "x has ", x.numel(), " elements, and ", false);
  PD_CHECK(how != "bare check");
  PADDLE_ENFORCE_NE(how, "enforce", common::errors::InvalidArgument("%d%% of %s", 5, how));
  if (how == "throw") PD_THROW("no ", x.dtype());
  if (how == "exception") std::vector<int>().at(3);
  if (how == "number") throw 3;
  if (how == "exit") exit(-1);
  if (how == "std::exit") std::exit(2);
  if (how == "abort") abort();
  if (how == "data") x.data<int16_t>();
  if (how == "dispatch") PD_DISPATCH_INTEGRAL_TYPES(x.dtype(), "counting", ([] {}));
  if (how == "memory") paddle::empty({int64_t(1) << 50}, x.dtype(), x.place());
  if (how == "negative") paddle::empty({-2}, x.dtype(), x.place());
  if (how == "slice") x.slice(0, 99);
  if (how == "reshape") paddle::reshape(x, {7, -1});
  if (how == "broadcast") x + paddle::ones({5}, x.dtype(), x.place());
  if (how == "undefined") Tensor().shape();
  if (how == "grown") scratch.reshape({1000});
  if (how == "shape") return {x.slice(0, 1)};
  if (how == "dtype") return {x.cast(paddle::DataType::FLOAT64)};
  if (how == "count") return {x, x};
  if (how == "nothing") return {Tensor()};
  return {scratch};
}
PD_BUILD_OP(fail).Inputs({"x"}).Outputs({"out"}).Attrs({"how: std::string"}).SetKernelFn(PD_KERNEL(fail));

std::vector<Tensor> second(const Tensor&, const Tensor& y) { return {y}; }
PD_BUILD_OP(no_infer).Inputs({"x", "y"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(second));
PD_BUILD_OP(too_few).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(second));

// x * x / 3 - x, rounded at each step.
std::vector<Tensor> polynomial(const Tensor& x) {
  Tensor out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_AND_COMPLEX_AND_2_TYPES(
      paddle::DataType::FLOAT16, paddle::DataType::BFLOAT16, x.dtype(), "polynomial", ([&] {
        for (int64_t i = 0; i < x.numel(); ++i) {
          const data_t value = x.data<data_t>()[i];
          out.data<data_t>()[i] = value * value / static_cast<data_t>(3) - value;
        }
      }));
  return {out};
}
PD_BUILD_OP(polynomial).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(polynomial));
