// Sends the default stream's work to the caller's stream, and notes failures. The linker puts each
// __wrap_f in the place of CUDA's f, which stays within reach as __real_f.
#include "call.h"

using opframe_paddle::current_call;

static bool on_gpu() { return current_call && current_call->place == paddle::GPUPlace(); }

static cudaStream_t redirected(cudaStream_t stream) {
  const bool is_default = !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
  return is_default && on_gpu() ? static_cast<cudaStream_t>(current_call->stream) : stream;
}

// An op may well go on after an allocation has failed, or a query has said "not yet".
static cudaError_t noted(cudaError_t error) {
  const bool harmless = !error || error == cudaErrorMemoryAllocation || error == cudaErrorNotReady;
  if (!harmless && current_call && current_call->cuda_error.empty()) {
    current_call->cuda_error =
        opframe_paddle::joined("CUDA error ", int(error), ": ", cudaGetErrorString(error));
  }
  return error;
}

#define WRAP(name, ...)                            \
  extern "C" cudaError_t __real_##name(__VA_ARGS__); \
  extern "C" cudaError_t __wrap_##name(__VA_ARGS__)

WRAP(cudaGetLastError) { return noted(__real_cudaGetLastError()); }

// What <<<...>>> calls first; the launch is skipped if it fails. A kernel that read the host's
// memory would end the CUDA context.
WRAP(__cudaPushCallConfiguration, dim3 blocks, dim3 threads, size_t shared, cudaStream_t stream) {
  if (current_call && !on_gpu()) {
    current_call->cuda_error = "the op launches a kernel, so its inputs must be on a GPU";
    return cudaErrorInvalidDevice;
  }
  return __real___cudaPushCallConfiguration(blocks, threads, shared, redirected(stream));
}

WRAP(cudaLaunchKernel, const void* kernel, dim3 blocks, dim3 threads, void** arguments,
     size_t shared, cudaStream_t stream) {
  return __real_cudaLaunchKernel(kernel, blocks, threads, arguments, shared, redirected(stream));
}

WRAP(cudaLaunchKernelExC, const cudaLaunchConfig_t* given, const void* kernel, void** arguments) {
  cudaLaunchConfig_t config = *given;
  config.stream = redirected(config.stream);
  return __real_cudaLaunchKernelExC(&config, kernel, arguments);
}

WRAP(cudaStreamSynchronize, cudaStream_t stream) {
  return __real_cudaStreamSynchronize(redirected(stream));
}

WRAP(cudaEventRecord, cudaEvent_t event, cudaStream_t stream) {
  return __real_cudaEventRecord(event, redirected(stream));
}

WRAP(cudaStreamWaitEvent, cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return __real_cudaStreamWaitEvent(redirected(stream), event, flags);
}

WRAP(cudaMemsetAsync, void* target, int byte, size_t bytes, cudaStream_t stream) {
  return __real_cudaMemsetAsync(target, byte, bytes, redirected(stream));
}

WRAP(cudaMemset, void* target, int byte, size_t bytes) {
  return __wrap_cudaMemsetAsync(target, byte, bytes, nullptr);
}

WRAP(cudaMemcpyAsync, void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
     cudaStream_t stream) {
  return __real_cudaMemcpyAsync(target, source, bytes, kind, redirected(stream));
}

static cudaError_t waited_for(cudaError_t copy, cudaMemcpyKind kind) {
  return copy || kind == cudaMemcpyDeviceToDevice ? copy : __wrap_cudaStreamSynchronize(nullptr);
}

WRAP(cudaMemcpy, void* target, const void* source, size_t bytes, cudaMemcpyKind kind) {
  return waited_for(__wrap_cudaMemcpyAsync(target, source, bytes, kind, nullptr), kind);
}

WRAP(cudaMemcpyToSymbol, const void* symbol, const void* source, size_t bytes, size_t offset,
     cudaMemcpyKind kind) {
  const cudaStream_t stream = redirected(nullptr);
  return waited_for(cudaMemcpyToSymbolAsync(symbol, source, bytes, offset, kind, stream), kind);
}

WRAP(cudaMemcpyFromSymbol, void* target, const void* symbol, size_t bytes, size_t offset,
     cudaMemcpyKind kind) {
  const cudaStream_t stream = redirected(nullptr);
  return waited_for(cudaMemcpyFromSymbolAsync(target, symbol, bytes, offset, kind, stream), kind);
}

cudaStream_t paddle::Tensor::stream() const { return redirected(nullptr); }

void opframe_paddle::copy_with_cuda(void* target, const void* source, size_t bytes, bool wait) {
  cudaError_t error = __wrap_cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, nullptr);
  if (!error && wait) error = __wrap_cudaStreamSynchronize(nullptr);
  if (error) throw Error("contract", joined("a copy failed: ", cudaGetErrorString(error)));
}
