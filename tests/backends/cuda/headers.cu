#include <opframe/block.cuh>
#include <opframe/keys.cuh>

template <class T> __global__ void round_trip(const T* x, int n, uint64_t* keys, T* back) {
  for (int64_t i = opframe::thread_index(); i < n; i += opframe::thread_count()) {
    keys[i] = opframe::to_key(x[i]);
    back[i] = opframe::from_key<T>(opframe::to_signed_key(x[i]) + opframe::MAX_KEY<T> / 2 + 1);
  }
}

template <class T> __global__ void reduce(const T* x, T* out) {
  using namespace opframe;
  const T value = x[threadIdx.x];
  T total;
  const T before = block_exclusive_sum(value, total);
  const T results[] = {
      warp_sum(value),    warp_min(value),    warp_max(value),    warp_inclusive_sum(value),
      warp_sum<4>(value), warp_min<4>(value), warp_max<4>(value), warp_inclusive_sum<4>(value),
      block_sum(value),   block_min(value),   block_max(value),   before, total};
  for (int i = 0; i < 13; ++i) out[i * blockDim.x + threadIdx.x] = results[i];
}
