#include "soft_clip.h"

template <class T>
__global__ void soft_clip_kernel(const T* from, const T* grad, T limit, int64_t n, T* to) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) to[i] = grad ? soft_clip_grad(from[i], grad[i], limit) : soft_clip(from[i], limit);
}

void soft_clip_on_gpu(const paddle::Tensor& x, const paddle::Tensor* out_grad, float limit,
                      paddle::Tensor& result) {
  const int64_t n = x.numel();
  if (n == 0) return;
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "soft_clip", ([&] {
    const data_t* grad = out_grad ? out_grad->data<data_t>() : nullptr;
    soft_clip_kernel<data_t><<<(n + 255) / 256, 256, 0, x.stream()>>>(
        x.data<data_t>(), grad, limit, n, result.data<data_t>());
  }));
}
