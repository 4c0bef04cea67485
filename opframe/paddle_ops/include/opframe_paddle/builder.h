// PD_BUILD_OP: an op's declaration, and its functions made callable with Python's values.
#pragma once

#include <functional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "value.h"

namespace opframe_paddle {

// A function's parameters may mix inputs and attributes, so each has its own place in line.
struct Arguments {
  Values inputs, attributes;
  size_t next_input = 0, next_attribute = 0;

  Value* next(bool may_be_input, bool may_be_attribute);
};

// Whether a parameter of type T holds elements of type Input, perhaps in a list or an optional.
template <class Input, class T> constexpr bool holds = std::is_same_v<Input, T>;
template <class Input, class T>
constexpr bool holds<Input, std::vector<T>> = std::is_same_v<Input, std::vector<T>> || holds<Input, T>;
template <class Input, class T> constexpr bool holds<Input, paddle::optional<T>> = holds<Input, T>;

// `Input` is what stands for an input: a tensor, a shape or a dtype.
template <class Input, class T> struct Parameter {
  explicit Parameter(Arguments& arguments)
      : source(arguments.next(holds<Input, T>, !holds<paddle::Tensor, T>)) {
    read(*source, value);
  }
  Value* source;
  T value{};
};

using Function = std::function<Value(Arguments&)>;

// The arguments get back what the function left in them, which is an in-place input's result.
template <class Input, class Result, class... Parameters>
Function adapted(Result (*function)(Parameters...)) {
  return [function](Arguments& arguments) {
    std::tuple<Parameter<Input, std::decay_t<Parameters>>...> parameters{
        Parameter<Input, std::decay_t<Parameters>>(arguments)...};
    const auto call = [function](auto&... parameter) {
      Value result = Values();
      if constexpr (std::is_void_v<Result>) function(parameter.value...);
      else result = function(parameter.value...);
      ((*parameter.source = parameter.value), ...);
      return result;
    };
    return std::apply(call, parameters);
  };
}

struct Declaration {
  using Names = std::vector<std::string>;

  Declaration& Inputs(Names names) { return inputs = names, *this; }
  Declaration& Outputs(Names names) { return outputs = names, *this; }
  Declaration& Attrs(Names names) { return attributes = names, *this; }
  Declaration& SetInplaceMap(std::unordered_map<std::string, std::string> outputs_by_input);
  Declaration& SetKernelFn(Function function) { return kernel = function, *this; }
  Declaration& SetInferShapeFn(Function function) { return shapes = function, *this; }
  Declaration& SetInferDtypeFn(Function function) { return dtypes = function, *this; }

  std::string name, file;
  int line, order;  // The order is 1 for a gradient, and 2 for a gradient's.
  Names inputs, outputs, attributes;
  std::vector<Names> in_place;
  Function kernel, shapes, dtypes;
};

Declaration& declare(const char* name, int order, const char* file, int line);

}  // namespace opframe_paddle

namespace paddle {
inline std::string Grad(const std::string& name) { return name + "@GRAD"; }
inline std::string New(const std::string& name) { return name + "@NEW"; }
inline std::string Optional(const std::string& name) { return name + "@OPTIONAL"; }
inline std::string Vec(const std::string& name) { return name + "@VECTOR"; }
}  // namespace paddle

#define PD_KERNEL(...) ::opframe_paddle::adapted<::paddle::Tensor>(&__VA_ARGS__)
#define PD_INFER_SHAPE(...) ::opframe_paddle::adapted<std::vector<int64_t>>(&__VA_ARGS__)
#define PD_INFER_DTYPE(...) ::opframe_paddle::adapted<::paddle::DataType>(&__VA_ARGS__)

#define OPFRAME_DECLARE(variable, name, order) \
  static auto& variable = ::opframe_paddle::declare(name, order, __FILE__, __LINE__)
#define PD_BUILD_OP(name) OPFRAME_DECLARE(opframe_op_##name, #name, 0)
#define PD_BUILD_GRAD_OP(name) OPFRAME_DECLARE(opframe_grad_##name, #name, 1)
#define PD_BUILD_DOUBLE_GRAD_OP(name) OPFRAME_DECLARE(opframe_double_grad_##name, #name, 2)
