// Dtypes' names, conversions of values, and errors.
#include "call.h"

namespace paddle {

struct Described {
  const char* name;
  size_t bytes;
};
#define DESCRIBED(enumerator, T, name) {name, sizeof(T)},
static const Described DTYPES[] = {{"undefined", 0}, OPFRAME_DTYPES(DESCRIBED)};

size_t SizeOf(DataType dtype) { return DTYPES[int(dtype)].bytes; }
std::string DataTypeToString(DataType dtype) { return DTYPES[int(dtype)].name; }

}  // namespace paddle

namespace opframe_paddle {

void fail(const char* kind, const std::string& message, const char* if_empty, const char* file,
          int line) {
  throw Error(kind, joined(message.empty() ? if_empty : message, " (", file, ":", line, ")"));
}

std::string listed(const std::vector<paddle::DataType>& dtypes) {
  std::string text;
  for (paddle::DataType dtype : dtypes) text += joined(text.empty() ? "" : ", ", dtype);
  return text;
}

Value::Value(paddle::DataType dtype) {
  if (dtype != paddle::DataType::UNDEFINED) *this = paddle::DataTypeToString(dtype);
}

const Value& Value::expect(Kind wanted) const {
  static const char* NAMES[] = {"nothing", "an integer", "a float", "a string", "a list", "a tensor"};
  if (kind == wanted) return *this;
  throw Error("contract", joined("a function takes ", NAMES[wanted],
                                 " where the op's declaration gives ", NAMES[kind]));
}

void read(const Value& value, std::string& text) { text = value.expect(Value::TEXT).text; }

void read(const Value& value, paddle::DataType& dtype) {
  dtype = paddle::DataType::UNDEFINED;
  for (size_t i = 0; i < std::size(paddle::DTYPES); ++i) {
    if (value.text == paddle::DTYPES[i].name) dtype = paddle::DataType(i);
  }
}

void read(const Value& value, paddle::Tensor& tensor) {
  if (value.kind != Value::NONE) tensor = value.expect(Value::TENSOR).tensor;
}

}  // namespace opframe_paddle

void opframe_stop(const char* function, int status, const char* file, int line) {
  using namespace opframe_paddle;
  const std::string argument = status ? std::to_string(status) : "";
  fail("contract", joined("the op's code called ", function, "(", argument, ")"), "", file, line);
}
