// Each thread sums N elements over all the inputs, left to right, and writes them once. The inputs'
// addresses come in the launch's own parameters, so no table is copied from the host.
#include "../common/stream.cuh"

template <int CAPACITY> struct Addresses {
  const void* of[CAPACITY];
};

template <class T> constexpr bool is_complex = false;
template <class T> constexpr bool is_complex<opframe::complex<T>> = true;

// Integers are added unsigned, which wraps.
template <class T>
using Sum = opframe::conditional_t<opframe::is_floating<T> || is_complex<T>, opframe::accumulator_t<T>,
                                   opframe::bits_t<T>>;

// A sum of bools is true if any is.
template <class T> __device__ __forceinline__ Sum<T> plus(Sum<T> sum, Sum<T> term) {
  if constexpr (opframe::is_same<T, bool>) return sum | term;
  else return sum + term;
}

// Sums load(input) over the inputs, BATCH loads at a time.
template <class T, int N, int BATCH, class Address, class Load>
__device__ __forceinline__ opframe::Pack<T, N> sum_inputs(int count, Address address, Load load) {
  Sum<T> sums[N];
  for (int first = 0; first < count; first += BATCH) {
    opframe::Pack<T, N> loaded[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k)
      if (first + k < count) loaded[k] = load(static_cast<const T*>(address(first + k)));
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      if (first + k >= count) break;
#pragma unroll
      for (int j = 0; j < N; ++j)
        sums[j] = k || first ? plus<T>(sums[j], Sum<T>(loaded[k].v[j])) : Sum<T>(loaded[k].v[j]);
    }
  }
  opframe::Pack<T, N> result;
#pragma unroll
  for (int j = 0; j < N; ++j) result.v[j] = T(sums[j]);
  return result;
}

// With PACKED, every array is 16-byte aligned and a thread's elements are neighbours. Otherwise they
// are a block apart. With more inputs than CAPACITY, their addresses are in `staged` instead.
template <class T, int N, bool PACKED, int BATCH, int CAPACITY>
__global__ void add_n(T* out, int64_t n, int count, const void* const* staged,
                      const __grid_constant__ Addresses<CAPACITY> addresses) {
  auto address = [&](int k) { return CAPACITY == 1 && staged ? staged[k] : addresses.of[k]; };
  if constexpr (PACKED) {
    const int64_t i = opframe::thread_index() * N;
    if (i + N <= n) {
      *reinterpret_cast<opframe::Pack<T, N>*>(out + i) =
          sum_inputs<T, N, BATCH>(count, address, [&](const T* x) { return load_pack<N>(x + i, true); });
    } else {
      for (int64_t last = i; last < n; ++last)
        out[last] = sum_inputs<T, 1, BATCH>(count, address, [&](const T* x) {
          return load_pack<1>(x + last, false);
        }).v[0];
    }
  } else {
    const int64_t i = int64_t(blockIdx.x) * blockDim.x * N + threadIdx.x;
    const opframe::Pack<T, N> sums = sum_inputs<T, N, BATCH>(count, address, [&](const T* x) {
      opframe::Pack<T, N> pack{};
#pragma unroll
      for (int j = 0; j < N; ++j)
        if (i + j * blockDim.x < n) pack.v[j] = x[i + j * blockDim.x];
      return pack;
    });
#pragma unroll
    for (int j = 0; j < N; ++j)
      if (i + j * blockDim.x < n) out[i + j * blockDim.x] = sums.v[j];
  }
}

// Moves one launch's worth of addresses into device memory.
template <int CAPACITY>
__global__ void stage(const void** staged, const __grid_constant__ Addresses<CAPACITY> addresses) {
  staged[threadIdx.x] = addresses.of[threadIdx.x];
}
