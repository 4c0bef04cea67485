// Copy the rows that no sorted item names: the others are read and written as they are summed.
#pragma once

#include "../../sort/items.cuh"

// As in cuda_gather.py. A block's chunk of units spans no more than MAX_ROWS.
constexpr int CHUNK = 4096, MAX_ROWS = 256;
using Unit = opframe::Pack<uint32_t, 4>;

// base and out have `size` units, as (outer, slots, width). Every thread of a block calls.
template <typename Word>
__device__ __forceinline__ void copy_unnamed(const Unit* __restrict__ base, const Item<Word>* __restrict__ items,
                                             Unit* __restrict__ out, int64_t length, int64_t size, int64_t slots,
                                             int64_t width, int64_t chunk) {
  constexpr int IN_FLIGHT = 8;
  __shared__ bool named[MAX_ROWS];
  const uint32_t thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
  const int64_t begin = chunk * CHUNK, first_row = begin / width;
  // In 32 bits, for the division below. Of a row longer than the chunk, only its end matters.
  const uint32_t row_units = min(width, int64_t(CHUNK)), units = min(size - begin, int64_t(CHUNK));
  const uint32_t skipped = row_units - min((first_row + 1) * width - begin, int64_t(row_units));
  bool all_named = true;
  for (uint32_t row = thread; row * row_units < skipped + units; row += threads) {
    const Word slot = (first_row + row) % slots, place = items_below(items, Word(length), slot);
    all_named &= named[row] = place < length && items[place].key == slot;
  }
  if (__syncthreads_and(all_named)) return;  // the chunk's rows are looked up

#pragma unroll 1
  for (uint32_t first = thread; first < units; first += IN_FLIGHT * threads) {
    Unit loaded[IN_FLIGHT];
    bool copies[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      const uint32_t unit = first + i * threads;
      copies[i] = unit < units && !named[(skipped + unit) / row_units];
      if (copies[i]) loaded[i] = base[begin + unit];
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      if (copies[i]) out[begin + first + i * threads] = loaded[i];
    }
  }
}
