// Few columns: a block zeroes a tile of x_grad with 16-byte stores, then drops in the gradients
// that fall inside it, while the tile is still in the cache.

template <typename T, int PACKS>
__global__ void by_tiles(const int64_t* __restrict__ indices, const T* __restrict__ out_grad,
                         T* x_grad, int64_t size, int64_t length, int inner,
                         opframe::Verdict* verdict) {
  constexpr int WIDTH = 16 / sizeof(T);
  using Pack = opframe::Pack<T, WIDTH>;
  // Tiles start on 16-byte boundaries, so the first may start before x_grad does.
  const int tile = blockDim.x * PACKS * WIDTH;
  const int64_t origin = int64_t(blockIdx.x) * tile - uint64_t(x_grad) % 16 / sizeof(T);
  const int64_t begin = max(origin, int64_t(0)), end = min(origin + tile, size);
  if (begin >= end) return;

  if (end - begin == tile) {
#pragma unroll
    for (int i = 0; i < PACKS; ++i) {
      reinterpret_cast<Pack*>(x_grad + begin)[i * blockDim.x + threadIdx.x] = Pack{};
    }
  } else {
    for (int64_t i = begin + threadIdx.x; i < end; i += blockDim.x) x_grad[i] = T{};
  }

  const int64_t slab = length * inner, first_slab = begin / slab;
  const int count = ((end - 1) / slab - first_slab + 1) * inner;
  int64_t bad = 0;
  for (int first = 0; first < count; first += blockDim.x) {
    const uint32_t i = min(first + int(threadIdx.x), count - 1);  // spare threads repeat the last
    const int64_t index = indices[first_slab * inner + i];
    const T gradient = out_grad[first_slab * inner + i];
    if (first == 0) __syncthreads();  // the zeros are written before any gradient
    if (uint64_t(index) >= uint64_t(length)) {
      bad = index;
    } else if (i == first + threadIdx.x) {
      const int64_t target = (first_slab + i / inner) * slab + index * inner + i % inner;
      if (target >= begin && target < end) x_grad[target] = gradient;
    }
  }
  if (bad != 0) opframe::report(verdict, bad, length);
}
