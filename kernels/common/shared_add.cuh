// 64-bit sums in shared memory. atomicAdd is a compare-and-swap loop there, and under contention all
// but one thread fail each round. Here a thread takes the sum out, adds to it and puts it back; if
// that displaces another thread's deposit it goes round with that, so rival terms merge in parallel.
#pragma once

// `merge(a, b)` adds two values as bits, and all-zero bits are the empty sum.
template <class Merge>
__device__ __forceinline__ void merge_into(uint64_t* sum, uint64_t term, Merge merge) {
  while (term) term = atomicExch(sum, merge(term, atomicExch(sum, uint64_t(0))));
}

__device__ __forceinline__ void shared_add(double* sum, double term) {
  using opframe::bit_cast;
  merge_into(reinterpret_cast<uint64_t*>(sum), bit_cast<uint64_t>(term), [](uint64_t a, uint64_t b) {
    return bit_cast<uint64_t>(bit_cast<double>(a) + bit_cast<double>(b));
  });
}

// Returns how often this thread's additions wrapped.
__device__ __forceinline__ uint32_t shared_add(uint64_t* sum, uint64_t term) {
  uint32_t carries = 0;
  merge_into(sum, term, [&](uint64_t a, uint64_t b) {
    carries += a + b < a;
    return a + b;
  });
  return carries;
}

__device__ __forceinline__ void shared_add(uint32_t* sum, uint32_t term) { atomicAdd(sum, term); }
