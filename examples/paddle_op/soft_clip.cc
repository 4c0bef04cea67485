// A custom op as it is written for Paddle. Nothing here knows of opframe.
#include "soft_clip.h"

static paddle::Tensor apply(const paddle::Tensor& x, const paddle::Tensor* out_grad, float limit) {
  PD_CHECK(limit > 0, "limit must be positive, got ", limit);
  paddle::Tensor result = paddle::empty_like(x);
#ifdef PADDLE_WITH_CUDA
  if (x.is_gpu()) {
    soft_clip_on_gpu(x, out_grad, limit, result);
    return result;
  }
#endif
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "soft_clip", ([&] {
    const data_t* from = x.data<data_t>();
    const data_t* grad = out_grad ? out_grad->data<data_t>() : nullptr;
    data_t* to = result.data<data_t>();
    for (int64_t i = 0, n = x.numel(); i < n; ++i) {
      to[i] = grad ? soft_clip_grad<data_t>(from[i], grad[i], limit) : soft_clip<data_t>(from[i], limit);
    }
  }));
  return result;
}

std::vector<paddle::Tensor> forward(const paddle::Tensor& x, float limit) {
  return {apply(x, nullptr, limit)};
}

std::vector<paddle::Tensor> backward(const paddle::Tensor& out, const paddle::Tensor& out_grad,
                                     float limit) {
  return {apply(out, &out_grad, limit)};
}

PD_BUILD_OP(soft_clip)
    .Inputs({"x"})
    .Outputs({"out"})
    .Attrs({"limit: float"})
    .SetKernelFn(PD_KERNEL(forward));

PD_BUILD_GRAD_OP(soft_clip)
    .Inputs({"out", paddle::Grad("out")})
    .Outputs({paddle::Grad("x")})
    .Attrs({"limit: float"})
    .SetKernelFn(PD_KERNEL(backward));
