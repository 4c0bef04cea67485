// What passes between C++ and Python, and its conversions to and from Paddle's types.
#pragma once

#include "errors.h"
#include "tensor.h"

namespace opframe_paddle {

struct Value {
  enum Kind : int64_t { NONE, INTEGER, REAL, TEXT, LIST, TENSOR };  // as in wire.py

  Value() = default;
  Value(const paddle::Scalar& number)
      : kind(number.whole ? INTEGER : REAL), integer(number.integer), real(number.real) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Value(T number) : Value(paddle::Scalar(number)) {}
  Value(const std::string& text) : kind(TEXT), text(text) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(paddle::DataType dtype);
  Value(const paddle::Tensor& tensor) : kind(tensor.initialized() ? TENSOR : NONE), tensor(tensor) {}
  template <class T> Value(const std::vector<T>& list) : kind(LIST) {
    for (const T& item : list) items.emplace_back(item);
  }
  template <class T> Value(const paddle::optional<T>& value) {
    if (value) *this = Value(*value);
  }

  // Throws unless it is of this kind.
  const Value& expect(Kind wanted) const;

  Kind kind = NONE;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Value> items;
  paddle::Tensor tensor;
};

using Values = std::vector<Value>;

template <class T> std::enable_if_t<std::is_arithmetic_v<T>> read(const Value& value, T& number) {
  number = value.kind == Value::REAL ? T(value.real) : T(value.expect(Value::INTEGER).integer);
}
void read(const Value& value, std::string& text);
void read(const Value& value, paddle::DataType& dtype);
void read(const Value& value, paddle::Tensor& tensor);
template <class T> void read(const Value& value, std::vector<T>& list) {
  if (value.kind == Value::NONE) return;
  for (const Value& item : value.expect(Value::LIST).items) {
    T element{};
    read(item, element);
    list.push_back(element);
  }
}
template <class T> void read(const Value& value, paddle::optional<T>& maybe) {
  if (value.kind != Value::NONE) read(value, maybe.emplace());
}

// Calls one of Python's functions: see kernel.py and functions.py.
Value ask_python(const char* function, const Values& arguments);

}  // namespace opframe_paddle
