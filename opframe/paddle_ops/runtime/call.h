// The call that Python is making on this thread.
#pragma once

#include <opframe_paddle/value.h>

namespace opframe_paddle {

struct Call {
  // It sets `reply`, or leaves it null if it raised.
  void (*python)(const char* request, size_t size, const char** reply);
  paddle::Place place = paddle::CPUPlace();
  void* stream = nullptr;
  // The first CUDA error, even if the op's own code has cleared it.
  std::string cuda_error;
  std::vector<int64_t> ended_leases;
};

// It is null outside a call, and on threads that the op has started.
extern thread_local Call* current_call;

void encode(const Value& value, std::string& bytes);
Value decode(const char*& bytes);

#ifdef PADDLE_WITH_CUDA
void copy_with_cuda(void* target, const void* source, size_t bytes, bool wait);
#endif

}  // namespace opframe_paddle
