// Integer logits become float64, for which the gate has a kernel.
#include "../common/moe/ids.cuh"

__global__ void widen(Integers logits, int64_t n, double* __restrict__ out) {
  for (int64_t i = opframe::thread_index(); i < n; i += opframe::thread_count()) {
    out[i] = logits.kind == 8 ? double(logits.as<uint64_t>()[i]) : double(logits[i]);
  }
}
