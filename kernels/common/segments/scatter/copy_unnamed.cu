// Copy the rows that no sorted item names: the others are read and written as they are summed.
#include "../../sort/items.cuh"

// As in cuda_gather.py. A block's chunk of units spans no more rows than it has threads.
constexpr int THREADS = 256, CHUNK = 4096, IN_FLIGHT = 8;
using Unit = opframe::Pack<uint32_t, 4>;

// base and out have `size` units, as (outer, slots, width).
template <typename Word>
__global__ void __launch_bounds__(THREADS)
    copy_unnamed(const Unit* __restrict__ base, const Item<Word>* __restrict__ items,
                 Unit* __restrict__ out, int64_t length, int64_t size, int64_t slots, int64_t width) {
  __shared__ bool named[THREADS];
  const int64_t begin = int64_t(blockIdx.x) * CHUNK, first_row = begin / width;
  // In 32 bits, for the division below. Of a row longer than the chunk, only its end matters.
  const uint32_t row_units = min(width, int64_t(CHUNK));
  const uint32_t skipped = row_units - min((first_row + 1) * width - begin, int64_t(row_units));
  if (threadIdx.x * row_units < skipped + CHUNK) {
    const Word slot = (first_row + threadIdx.x) % slots, place = items_below(items, Word(length), slot);
    named[threadIdx.x] = place < length && items[place].key == slot;
  }
  __syncthreads();  // the chunk's rows are looked up

#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < CHUNK; first += IN_FLIGHT * THREADS) {
    Unit units[IN_FLIGHT];
    bool copies[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      const uint32_t unit = first + i * THREADS;
      copies[i] = begin + unit < size && !named[(skipped + unit) / row_units];
      if (copies[i]) units[i] = base[begin + unit];
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      if (copies[i]) out[begin + first + i * THREADS] = units[i];
    }
  }
}
