// Each block finds the least and the greatest of its share of x. The kernels that follow combine
// these few for themselves, so nothing goes back to the host.
#include "../common/stream.cuh"
#include "binning.cuh"

template <typename T>
__global__ void __launch_bounds__(1024)
    find_extremes(const T* x, int64_t n, Extremes<Value<T>>* found, opframe::Verdict* infinite) {
  __shared__ Extremes<Value<T>> of_warp[32];
  const Extremes<Value<T>> none = Extremes<Value<T>>::none();
  Extremes<Value<T>> own = none;
  for_each_value(x, n, [&](T value, int64_t) { own.add({value_of(value), value_of(value)}); });
  own.add_across_warp();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
  __syncthreads();  // every warp's extremes are written
  if (threadIdx.x >= 32) return;
  own = threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : none;
  own.add_across_warp();
  if (threadIdx.x > 0) return;
  found[blockIdx.x] = own;
  if (infinite && own.is_infinite()) opframe::report(infinite, 0);
}
