// out[i] = 2 * x[i] for i in [start, stop), in bounds or not: the tests choose the range.

template <class T>
__global__ void twice(const T* x, T* out, int64_t size, int64_t start, int64_t stop, T bias) {
  for (int64_t i = start + opframe::thread_index(); i < stop; i += opframe::thread_count()) {
    out[i] = 0 <= i && i < size ? 2 * x[i] + bias : 0;
  }
}
