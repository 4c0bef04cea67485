// Reductions and prefix sums over a warp, for numbers of 4 or 8 bytes. Every lane calls. With LANES,
// a power of two, each aligned group of that many lanes works apart. Blocks are one-dimensional.
#pragma once

namespace opframe {

// join(a, b) over the lanes' values, in all of them. The order is fixed, so floats repeat.
template <int LANES = 32, class T, class Join>
__device__ __forceinline__ T warp_reduce(T value, Join join) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2) {
    value = join(value, __shfl_xor_sync(0xffffffffu, value, distance));
  }
  return value;
}

namespace detail {
// From sm_80 on, one instruction reduces these.
template <int LANES, class T>
inline constexpr bool is_warp_of_words = LANES == 32 && (is_same<T, int32_t> || is_same<T, uint32_t>);
}  // namespace detail

template <int LANES = 32, class T> __device__ __forceinline__ T warp_sum(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (detail::is_warp_of_words<LANES, T>) return __reduce_add_sync(0xffffffffu, value);
  else
#endif
    return warp_reduce<LANES>(value, [](T a, T b) { return a + b; });
}

template <int LANES = 32, class T> __device__ __forceinline__ T warp_min(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (detail::is_warp_of_words<LANES, T>) return __reduce_min_sync(0xffffffffu, value);
  else
#endif
    return warp_reduce<LANES>(value, [](T a, T b) { return min(a, b); });
}

template <int LANES = 32, class T> __device__ __forceinline__ T warp_max(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (detail::is_warp_of_words<LANES, T>) return __reduce_max_sync(0xffffffffu, value);
  else
#endif
    return warp_reduce<LANES>(value, [](T a, T b) { return max(a, b); });
}

// The sum over this lane and the lanes before it.
template <int LANES = 32, class T> __device__ __forceinline__ T warp_inclusive_sum(T value) {
  const int lane = threadIdx.x % LANES;
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2) {
    const T earlier = __shfl_up_sync(0xffffffffu, value, distance);
    if (lane >= distance) value += earlier;
  }
  return value;
}

}  // namespace opframe
