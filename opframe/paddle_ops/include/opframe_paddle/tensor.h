// A contiguous view of memory that Python owns.
#pragma once

#include <memory>

#include "types.h"

namespace opframe_paddle {

// Python's number for an array, which it keeps alive until it hears that this is gone.
struct Lease {
  explicit Lease(int64_t number) : number(number) {}
  ~Lease();
  int64_t number;
};

struct View {
  std::shared_ptr<Lease> lease;
  char* data = nullptr;
  std::vector<int64_t> shape;
  paddle::DataType dtype = paddle::DataType::FLOAT32;
  paddle::Place place;
  size_t capacity = 0;  // the bytes from `data` to the end of the array
};

}  // namespace opframe_paddle

namespace paddle {

// As in Paddle, copies of a Tensor are the same tensor: to reshape one is to reshape them all.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(opframe_paddle::View view);
  // It has no memory until `mutable_data` gives it a dtype.
  explicit Tensor(const Place& place, const std::vector<int64_t>& shape = {});

  int64_t numel() const;
  int64_t size() const { return numel(); }
  std::vector<int64_t> shape() const { return view().shape; }
  const std::vector<int64_t>& dims() const { return view().shape; }
  void reshape(const std::vector<int64_t>& shape) { view().shape = shape; }
  DataType dtype() const { return view().dtype; }
  DataType type() const { return dtype(); }

  const Place& place() const { return view().place; }
  bool is_cpu() const { return place() == CPUPlace(); }
  bool is_gpu() const { return place() == GPUPlace(); }
  bool is_gpu_pinned() const { return false; }
  bool is_xpu() const { return false; }
  bool is_custom_device() const { return false; }
#ifdef PADDLE_WITH_CUDA
  cudaStream_t stream() const;
#endif

  bool defined() const { return view_ != nullptr; }
  bool initialized() const { return view_ && view_->lease; }
  bool is_initialized() const { return initialized(); }
  bool has_allocation() const { return initialized(); }
  bool is_dense_tensor() const { return defined(); }
  bool is_contiguous() const { return true; }
  Tensor contiguous() const { return *this; }
  void reset() { view_.reset(); }

  void* data() { return view().data; }
  const void* data() const { return view().data; }
  // The defaults are the caller's file and line, for the error about a wrong type.
  template <class T> T* data(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return static_cast<T*>(elements(dtype_of<T>(), file, line));
  }
  template <class T>
  const T* data(const char* file = __builtin_FILE(), int line = __builtin_LINE()) const {
    return static_cast<T*>(elements(dtype_of<T>(), file, line));
  }
  template <class T> T* mutable_data() { return mutable_data<T>(place()); }
  template <class T> T* mutable_data(const Place& place) {
    return static_cast<T*>(allocate(dtype_of<T>(), place));
  }

  Tensor slice(int64_t begin, int64_t end) const;
  Tensor cast(DataType dtype) const;
  Tensor copy_to(const Place& place, bool blocking) const;
  template <class T> Tensor copy_to(const Place& place) const { return copy_to(place, true); }
  void copy_(const Tensor& source, const Place& place, bool blocking);

  // opframe's own. It throws if the tensor is not defined.
  opframe_paddle::View& view() const;

 private:
  template <class T> static constexpr DataType dtype_of() {
    return CppTypeToDataType<std::remove_cv_t<T>>::Type();
  }
  void* elements(DataType dtype, const char* file, int line) const;
  void* allocate(DataType dtype, const Place& place);

  std::shared_ptr<opframe_paddle::View> view_;
};

}  // namespace paddle
