// Tensors, and the functions that make and copy them.
#include <opframe_paddle/functions.h>

#include <algorithm>

#include "call.h"

using namespace opframe_paddle;

Lease::~Lease() {
  if (current_call) current_call->ended_leases.push_back(number);
}

namespace paddle {

static size_t bytes_of(const Tensor& x) { return x.numel() * SizeOf(x.dtype()); }

static void copy_elements(Tensor& target, const Tensor& source) {
  if (!bytes_of(source) || target.data() == source.data()) return;
  if (target.is_cpu() && source.is_cpu()) memmove(target.data(), source.data(), bytes_of(source));
#ifdef PADDLE_WITH_CUDA
  else copy_with_cuda(target.data(), source.data(), bytes_of(source), target.is_cpu());
#endif
}

Tensor::Tensor(View view) : view_(std::make_shared<View>(view)) {}

Tensor::Tensor(const Place& place, const std::vector<int64_t>& shape)
    : Tensor(View{nullptr, nullptr, shape, DataType::FLOAT32, place}) {}

View& Tensor::view() const {
  if (!view_) throw Error("value", "the op's code uses a tensor that is not defined");
  return *view_;
}

int64_t Tensor::numel() const {
  int64_t count = defined();
  if (count) for (int64_t size : dims()) count *= size;
  return count;
}

void* Tensor::elements(DataType wanted, const char* file, int line) const {
  if (!initialized()) fail("value", "the op's code reads a tensor with no memory", "", file, line);
  if (wanted != dtype()) {
    fail("type", joined("a tensor must have the dtype ", wanted, ", got ", dtype()), "", file, line);
  }
  return view().data;
}

void* Tensor::allocate(DataType wanted, const Place& target) {
  View& own = view();
  const bool fits = numel() * SizeOf(wanted) <= own.capacity;
  if (!initialized() || !fits || target != own.place) own = empty(own.shape, wanted, target).view();
  own.dtype = wanted;
  return own.data;
}

Tensor Tensor::slice(int64_t begin, int64_t end) const {
  View part = view();
  const int64_t rows = part.shape.empty() ? 0 : part.shape[0];
  if (part.shape.empty() || begin < 0 || begin > end || end > rows) {
    throw Error("value", joined("cannot slice rows ", begin, " to ", end, " of ", rows));
  }
  const size_t skipped = begin ? bytes_of(*this) / rows * begin : 0;
  part.data += skipped;
  part.capacity -= skipped;
  part.shape[0] = end - begin;
  return Tensor(part);
}

Tensor Tensor::cast(DataType dtype) const { return paddle::cast(*this, dtype); }

Tensor Tensor::copy_to(const Place& place, bool) const {
  Tensor copy = empty(dims(), dtype(), place);
  copy_elements(copy, *this);
  return copy;
}

void Tensor::copy_(const Tensor& source, const Place& target, bool) {
  if (!initialized()) *this = Tensor(target);
  reshape(source.dims());
  allocate(source.dtype(), target);
  copy_elements(*this, source);
}

namespace experimental {

Tensor empty(const IntArray& shape, DataType dtype, const Place& place) {
  return ask_python("empty", {shape.GetData(), dtype, place == GPUPlace()}).tensor;
}

Tensor full(const IntArray& shape, const Scalar& value, DataType dtype, const Place& place) {
  return ask_python("full", {shape.GetData(), dtype, place == GPUPlace(), value}).tensor;
}

Tensor zeros(const IntArray& shape, DataType dtype, const Place& place) {
  return full(shape, 0, dtype, place);
}

Tensor ones(const IntArray& shape, DataType dtype, const Place& place) {
  return full(shape, 1, dtype, place);
}

template <class T> static T unless_undefined(const T& given, const T& otherwise) {
  return given == T() ? otherwise : given;
}

Tensor empty_like(const Tensor& x, DataType dtype, const Place& place) {
  return empty(x.dims(), unless_undefined(dtype, x.dtype()), unless_undefined(place, x.place()));
}

Tensor full_like(const Tensor& x, const Scalar& value, DataType dtype, const Place& place) {
  dtype = unless_undefined(dtype, x.dtype());
  return full(x.dims(), value, dtype, unless_undefined(place, x.place()));
}

Tensor zeros_like(const Tensor& x, DataType dtype, const Place& place) {
  return full_like(x, 0, dtype, place);
}

Tensor ones_like(const Tensor& x, DataType dtype, const Place& place) {
  return full_like(x, 1, dtype, place);
}

Tensor assign(const Tensor& x) { return x.copy_to(x.place(), false); }

Tensor copy_to(const Tensor& x, const Place& place, bool blocking) {
  return x.copy_to(place, blocking);
}

// A size of 0 is the one that x has there, and one of -1 is what is left.
Tensor reshape(const Tensor& x, const IntArray& shape) {
  Tensor result(x.view());
  std::vector<int64_t>& sizes = result.view().shape = shape;
  for (size_t axis = 0; axis < std::min(sizes.size(), x.dims().size()); ++axis) {
    if (sizes[axis] == 0 && x.numel()) sizes[axis] = x.dims()[axis];
  }
  const auto unknown = std::find(sizes.begin(), sizes.end(), -1);
  if (unknown != sizes.end() && result.numel() < 0) *unknown = x.numel() / -result.numel();
  const bool negative = std::any_of(sizes.begin(), sizes.end(), [](int64_t n) { return n < 0; });
  if (negative || result.numel() != x.numel()) {
    throw Error("value", joined("reshape's shape does not hold ", x.numel(), " elements"));
  }
  return result;
}

}  // namespace experimental
}  // namespace paddle
