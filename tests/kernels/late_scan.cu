// An exclusive sum with one element to a tile, in which the lower a block's index is among its
// neighbours, the later it starts.
#include "../../kernels/common/scan.cuh"

__global__ void late_scan(const int64_t* x, opframe::Sealed* words, int64_t key, int64_t* out) {
  __nanosleep(100 * (1023 - blockIdx.x % 1024));
  const int tile = take_tile(reinterpret_cast<uint64_t*>(words + gridDim.x), key);
  post(words, tile, key, x[tile], OWN_SUM);
  const int64_t before = look_back(words, tile, key);
  post(words, tile, key, before + x[tile], RUNNING_SUM);
  if (threadIdx.x == 0) out[tile] = before;
}
