// Every kind of argument and declaration. The ops use only Paddle's functions, so they run on any place.
#include <utility>

#include "paddle/extension.h"

using paddle::Tensor;
using Tensors = std::vector<Tensor>;
using Shape = std::vector<int64_t>;
using Shapes = std::vector<Shape>;
using DataTypes = std::vector<paddle::DataType>;

// The attributes as text.
Tensors spell(const Tensor& x, bool flag, int count, float ratio, double exact, int64_t big,
              const std::string& word, const std::vector<int>& counts, std::vector<float> ratios,
              const std::vector<int64_t>& bigs, const std::vector<std::string>& words) {
  std::ostringstream text;
  text.precision(17);
  text << flag << ' ' << count << ' ' << ratio << ' ' << exact << ' ' << big << ' ' << word;
  for (auto item : counts) text << ' ' << item;
  for (auto item : ratios) text << ' ' << item;
  for (auto item : bigs) text << ' ' << item;
  for (auto item : words) text << ' ' << item;
  const std::string bytes = text.str();
  Tensor out = paddle::empty({int64_t(bytes.size())}, paddle::DataType::UINT8);
  std::copy(bytes.begin(), bytes.end(), out.data<uint8_t>());
  return {out};
}
Shapes unknown_length(const Shape&) { return {{-1}}; }
DataTypes bytes(paddle::DataType) { return {paddle::DataType::UINT8}; }
PD_BUILD_OP(spell)
    .Inputs({" _X"})
    .Outputs({"Text"})
    .Attrs({"flag: bool", "count:int", "lambda : float", "exact: double", "big: int64_t",
            "word: std::string", "counts: std::vector<int>", "ratios: std::vector<float>",
            "bigs: std::vector<int64_t>", "words: std::vector<std::string>"})
    .SetKernelFn(PD_KERNEL(spell))
    .SetInferShapeFn(PD_INFER_SHAPE(unknown_length))
    .SetInferDtypeFn(PD_INFER_DTYPE(bytes));

// A list and an optional input, with their gradients.
Tensors weighted(const Tensors& xs, const paddle::optional<Tensor>& bias, float weight) {
  Tensor total = bias ? bias.get() : paddle::experimental::zeros_like(xs[0]);
  for (const Tensor& x : xs) total = total + x * weight;
  return {total};
}
Tensors weighted_grad(const Tensors& xs, const paddle::optional<Tensor>& bias, const Tensor& grad,
                      float weight) {
  Tensors grads(xs.size(), grad * weight);
  grads.push_back(bias ? grad : Tensor());
  return grads;
}
Shapes first_shape(const Shapes& xs, const paddle::optional<Shape>& bias) {
  PD_CHECK(!bias || *bias == xs.at(0), "bias must have the shape of xs");
  return {xs.at(0)};
}
DataTypes first_dtype(const DataTypes& xs, const paddle::optional<paddle::DataType>&) {
  return {xs.at(0)};
}
PD_BUILD_OP(weighted)
    .Inputs({paddle::Vec("xs"), paddle::Optional("bias")})
    .Outputs({"out"})
    .Attrs({"weight: float"})
    .SetKernelFn(PD_KERNEL(weighted))
    .SetInferShapeFn(PD_INFER_SHAPE(first_shape))
    .SetInferDtypeFn(PD_INFER_DTYPE(first_dtype));
PD_BUILD_GRAD_OP(weighted)
    .Inputs({paddle::Vec("xs"), paddle::Optional("bias"), paddle::Grad("out")})
    .Outputs({paddle::Grad(paddle::Vec("xs")), paddle::Grad(paddle::Optional("bias"))})
    .Attrs({"weight: float"})
    .SetKernelFn(PD_KERNEL(weighted_grad));

// x += 2 y in two steps, which goes wrong if y is x's memory; the optional list is negated.
void accumulate(Tensor& x, const Tensor& y, paddle::optional<Tensors>& others) {
  x.copy_(x + y, x.place(), true);
  x.copy_(x + y, x.place(), true);
  if (others) for (Tensor& other : *others) other = other * -1;
}
Tensors accumulate_grad(Tensor& grad) { return {grad * 2}; }
PD_BUILD_OP(accumulate)
    .Inputs({"x", "y", paddle::Optional(paddle::Vec("others"))})
    .Outputs({"sum", paddle::Optional(paddle::Vec("negated"))})
    .SetInplaceMap({{"x", "sum"},
                    {paddle::Optional(paddle::Vec("others")), paddle::Optional(paddle::Vec("negated"))}})
    .SetKernelFn(PD_KERNEL(accumulate));
PD_BUILD_GRAD_OP(accumulate)
    .Inputs({paddle::Grad("sum")})
    .Outputs({paddle::Grad("x"), paddle::Grad("y")})
    .SetInplaceMap({{paddle::Grad("sum"), paddle::Grad("x")}})
    .SetKernelFn(PD_KERNEL(accumulate_grad));

Tensors cube(const Tensor& x) { return {x * x * x}; }
Tensors cube_grad(const Tensor& x, const Tensor& grad) { return {x * x * grad * 3}; }
Tensors cube_double_grad(const Tensor& x, const Tensor& grad, const Tensor& seed) {
  return {x * grad * seed * 6, x * x * seed * 3};
}
PD_BUILD_OP(cube).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(cube));
PD_BUILD_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .SetKernelFn(PD_KERNEL(cube_grad));
PD_BUILD_DOUBLE_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out"), paddle::Grad(paddle::Grad("X"))})
    .Outputs({paddle::New(paddle::Grad("X")), paddle::Grad(paddle::Grad("Out"))})
    .SetKernelFn(PD_KERNEL(cube_double_grad));

// The input itself, one tensor twice, and a part of one in a narrower dtype than is inferred.
Tensors aliases(const Tensor& x, int rows) {
  Tensor made = paddle::full_like(x, 7);
  return {x, made, made, made.cast(paddle::DataType::INT32).slice(1, 1 + rows)};
}
Shapes aliases_shapes(Shape x, int rows) { return {x, x, x, {rows, x.at(1)}}; }
DataTypes aliases_dtypes(const paddle::DataType& x) { return {x, x, x, paddle::DataType::INT64}; }
PD_BUILD_OP(aliases)
    .Inputs({"x"})
    .Outputs({"same", "made", "again", "part"})
    .Attrs({"rows: int"})
    .SetKernelFn(PD_KERNEL(aliases))
    .SetInferShapeFn(PD_INFER_SHAPE(aliases_shapes))
    .SetInferDtypeFn(PD_INFER_DTYPE(aliases_dtypes));

// The addresses of the input and of the result, in the result.
Tensors addresses(const Tensor& x) {
  Tensor out(x.place(), x.shape()), on_host(paddle::PlaceType::kCPU);
  on_host.reshape(x.shape());
  on_host.mutable_data<int64_t>()[0] = int64_t(x.data());
  on_host.data<int64_t>()[1] = int64_t(out.mutable_data<int64_t>());
  out.copy_(on_host, x.place(), true);
  return {out};
}
PD_BUILD_OP(addresses).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(addresses));

// What the previous call was given.
Tensors previous(const Tensor& x) {
  static Tensor kept = paddle::zeros(x.shape(), x.dtype());
  return {std::exchange(kept, x.copy_to(paddle::CPUPlace(), true) * 1)};
}
PD_BUILD_OP(previous).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(previous));
