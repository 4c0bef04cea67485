// Guesses how many bins x needs, from the largest of a few thousand elements spread over it.
#include "../common/histogram/largest.cuh"

template <class T> __global__ void sample_largest(const T* x, int64_t n, int64_t* mailbox) {
  // From the last element down, since sorted data has its largest there. An odd step keeps clear of
  // the periods that data laid out in rows has.
  const int64_t step = (n / opframe::thread_count() - 1) | 1;
  publish_largest<T>(x[n - 1 - step * opframe::thread_index()], 0, mailbox, nullptr);
}
