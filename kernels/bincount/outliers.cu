// Collects the elements whose ids were past a guessed table, to be counted by themselves.
#include "../common/histogram/largest.cuh"

template <class T, class W>
__global__ void gather_outliers(const T* x, const W* weights, Summary* summary, int64_t listed,
                                T* ids, W* moved) {
  for (int64_t i = opframe::thread_index(); i < listed; i += opframe::thread_count()) {
    const int64_t position = summary->positions()[i];
    ids[i] = x[position];
    if (weights) moved[i] = weights[position];
  }
}
