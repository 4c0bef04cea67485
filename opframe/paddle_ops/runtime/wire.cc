// Values as bytes. wire.py has the format.
#include <utility>

#include "call.h"

namespace opframe_paddle {

static void put(int64_t word, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

static int64_t take(const char*& bytes) {
  int64_t word;
  memcpy(&word, bytes, sizeof word);
  bytes += sizeof word;
  return word;
}

void encode(const Value& value, std::string& bytes) {
  put(value.kind, bytes);
  if (value.kind == Value::TEXT) {
    put(value.text.size(), bytes);
    bytes += value.text;
  } else if (value.kind == Value::LIST) {
    put(value.items.size(), bytes);
    for (const Value& item : value.items) encode(item, bytes);
  } else if (value.kind == Value::TENSOR) {
    const View& view = value.tensor.view();
    put(view.lease->number, bytes);
    encode(Values{int64_t(view.data), view.dtype, view.shape, value.tensor.is_gpu()}, bytes);
  } else {
    put(value.kind == Value::REAL ? same_bits<int64_t>(value.real) : value.integer, bytes);
  }
}

Value decode(const char*& bytes) {
  const int64_t kind = take(bytes), word = take(bytes);
  if (kind == Value::NONE) return {};
  if (kind == Value::INTEGER) return word;
  if (kind == Value::REAL) return same_bits<double>(word);
  if (kind == Value::TEXT) return std::string(std::exchange(bytes, bytes + word), word);
  if (kind == Value::LIST) {
    Value list = Values();
    for (int64_t i = 0; i < word; ++i) list.items.push_back(decode(bytes));
    return list;
  }
  const Values parts = decode(bytes).items;
  View view{std::make_shared<Lease>(word), reinterpret_cast<char*>(parts[0].integer)};
  read(parts[1], view.dtype);
  read(parts[2], view.shape);
  view.place = parts[3].integer ? current_call->place : paddle::CPUPlace();
  paddle::Tensor tensor(view);
  tensor.view().capacity = tensor.numel() * paddle::SizeOf(view.dtype);
  return tensor;
}

}  // namespace opframe_paddle
