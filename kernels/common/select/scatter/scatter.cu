// Gradients go back to the positions that were selected, with a thread for each result. Where
// several results of a row name one position, each of their threads finds the same sum in the same
// order and writes it, so nothing is added atomically.

#include "../../rounding.cuh"

template <class Bits>
__global__ void put(const Bits* __restrict__ out_grad, const int64_t* __restrict__ indices,
                    Bits* __restrict__ x_grad, int64_t size, int64_t per_outer, int64_t length,
                    int64_t inner, opframe::Verdict* verdict) {
  for (int64_t i = opframe::thread_index(); i < size; i += opframe::thread_count()) {
    const int64_t index = indices[i];
    if (index < 0 || index >= length) {
      opframe::report(verdict, index, length);
    } else {
      x_grad[(i / per_outer * length + index) * inner + i % inner] = out_grad[i];
    }
  }
}

// Each of a result's `searchers` walks back from the row's end through positions of its own.
template <class T>
__global__ void part_ties(const T* __restrict__ x, const int64_t* __restrict__ lower,
                          int64_t* upper, const double* __restrict__ fractions, int64_t size,
                          int64_t searchers, int64_t rows, int64_t length, int64_t inner) {
  using Value = opframe::accumulator_t<T>;
  for (int64_t item = opframe::thread_index(); item < size * searchers;
       item += opframe::thread_count()) {
    // Neighbouring threads read neighbours.
    const int64_t i = inner == 1 ? item / searchers : item % size;
    const int64_t searcher = inner == 1 ? item % searchers : item / size;
    if (fractions[i] == 0) continue;
    const T* row = x + i % rows / inner * length * inner + i % inner;
    const Value value = row[lower[i] * inner];
    const int64_t found = static_cast<volatile int64_t*>(upper)[i];
    if (Value(row[found * inner]) != value) continue;
    for (int64_t at = length - 1 - searcher; at > found; at -= searchers) {
      if (Value(row[at * inner]) == value) {
        atomicMax(reinterpret_cast<unsigned long long*>(upper + i), (unsigned long long)at);
        break;
      }
    }
  }
}

template <class T, bool WIDE_GRAD>
__global__ void share_out(
    const opframe::conditional_t<WIDE_GRAD, opframe::accumulator_t<T>, T>* __restrict__ out_grad,
    const int64_t* __restrict__ lower, const int64_t* __restrict__ upper,
    const double* __restrict__ fractions, const T* __restrict__ x, T* __restrict__ x_grad,
    int64_t size, int64_t rows, int64_t length, int64_t inner, opframe::Verdict* verdict) {
  using Value = opframe::accumulator_t<T>;
  if (!upper) upper = lower;
  for (int64_t i = opframe::thread_index(); i < size; i += opframe::thread_count()) {
    const int64_t row = i % rows, first = row / inner * length * inner + row % inner;
    for (int side = 0; side < 1 + (upper[i] != lower[i]); ++side) {
      const int64_t index = side ? upper[i] : lower[i];
      if (index < 0 || index >= length) {
        opframe::report(verdict, index, length);
        continue;
      }
      const int64_t at = first + index * inner;
      if (x && Value(x[at]) != Value(x[at])) continue;
      double sum = 0;
      for (int64_t j = row; j < size; j += rows) {
        if (lower[j] != index && upper[j] != index) continue;
        const double t = lower[j] == upper[j] ? 0 : fractions ? fractions[j] : 0.5;
        sum = __dadd_rn(sum, __dmul_rn(Value(out_grad[j]), lower[j] == index ? 1 - t : t));
      }
      x_grad[at] = rounded<T>(sum);
    }
  }
}
