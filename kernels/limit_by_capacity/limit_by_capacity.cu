// A thread walks down one expert's column of workers, handing out what is left of its capacity.
#include "../common/moe/ids.cuh"

template <typename T, typename Size>
__global__ void limit_by_capacity(const T* __restrict__ expert_count,
                                  const Size* __restrict__ capacity, T* __restrict__ out,
                                  int64_t experts, int64_t n, opframe::Verdict* bad_count,
                                  opframe::Verdict* bad_capacity) {
  int64_t negative_count = 0, negative_capacity = 0;
  const int64_t step = opframe::thread_count();
  for (int64_t expert = opframe::thread_index(); expert < experts; expert += step) {
    int64_t left = as_number(capacity[expert]);
    if (left < 0) negative_capacity = left, left = 0;
#pragma unroll 8
    for (int64_t i = expert; i < n; i += experts) {
      int64_t wanted = as_number(expert_count[i]);
      if (wanted < 0) negative_count = wanted, wanted = 0;
      const int64_t taken = wanted < left ? wanted : left;
      out[i] = T(taken);
      left -= taken;
    }
  }
  if (negative_count < 0) opframe::report(bad_count, negative_count);
  if (negative_capacity < 0) opframe::report(bad_capacity, negative_capacity);
}
