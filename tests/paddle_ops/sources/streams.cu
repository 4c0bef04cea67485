// CUDA as Paddle's ops really use it: the default stream, and launches that nobody checks.
#include "paddle/extension.h"

using paddle::Tensor;

__constant__ float addend;

template <class T> __global__ void add_one(T* x, int n) {
  if (threadIdx.x < n) x[threadIdx.x] += T(1);
}

__global__ void add_constant(float* x, int n) {
  if (threadIdx.x < n) x[threadIdx.x] += addend;
}

// x + 2, by turns on the two streams.
std::vector<Tensor> mixed_streams(const Tensor& x) {
  Tensor out = paddle::full_like(x, 5);
  cudaMemset(out.data(), 0, x.numel() * phi::SizeOf(x.dtype()));
  cudaMemcpy(out.data(), x.data(), x.numel() * phi::SizeOf(x.dtype()), cudaMemcpyDeviceToDevice);
  PD_DISPATCH_FLOATING_AND_HALF_TYPES(x.dtype(), "mixed_streams", ([&] {
    add_one<<<1, 256>>>(out.data<data_t>(), x.numel());
    add_one<<<1, 256, 0, x.stream()>>>(out.data<data_t>(), x.numel());
  }));
  return {out};
}
PD_BUILD_OP(mixed_streams).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(mixed_streams));

// x + x[0], by way of the host.
std::vector<Tensor> through_host(const Tensor& x) {
  float first;
  cudaMemcpy(&first, x.data<float>(), sizeof first, cudaMemcpyDeviceToHost);
  cudaMemcpyToSymbol(addend, &first, sizeof first);
  Tensor out = paddle::experimental::assign(x);
  add_constant<<<1, 256>>>(out.data<float>(), x.numel());
  return {out.copy_to(paddle::CPUPlace(), false)};
}
PD_BUILD_OP(through_host).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(through_host));

std::vector<Tensor> stream_of(const Tensor& x) { return {paddle::full_like(x, int64_t(x.stream()))}; }
PD_BUILD_OP(stream_of).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(stream_of));

std::vector<Tensor> bad_launch(const Tensor& x, const std::string& then) {
  Tensor out = paddle::empty(x.shape(), x.dtype(), then == "allocate" ? paddle::GPUPlace() : x.place());
  add_one<<<1, 4096>>>(out.data<float>(), 0);
  if (then == "clear") cudaGetLastError();
  if (then == "exit" && cudaGetLastError() != cudaSuccess) exit(-1);
  return {out};
}
PD_BUILD_OP(bad_launch)
    .Inputs({"x"})
    .Outputs({"out"})
    .Attrs({"then: std::string"})
    .SetKernelFn(PD_KERNEL(bad_launch));
