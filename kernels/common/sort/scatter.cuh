// Sends sorted items back to their positions, where those span more than the L2 cache holds. One
// launch deals them out to windows of positions. The next writes them in that order, so that the
// blocks which run together write to a few windows, and the cache holds those until they are whole.
#pragma once

#include "block.cuh"

// Every position occurs once in the grid's chunks, so a window's items fill its own part of
// `staged`. `filled` counts each window's items, from zero.
template <typename Word>
__device__ __forceinline__ void stage_chunk(const Item<Word> (&held)[HELD_ITEMS<Item<Word>>], int length,
                                            int window_bits, Word* filled, Item<Word>* staged) {
  Word earlier = 0;
  partition_chunk<false>(
      held, length, [=](Item<Word> item) { return int(item.position >> window_bits); },
      [&](int count) { earlier = count ? atomicAdd(filled + threadIdx.x, Word(count)) : 0; },
      [&](int) { return (Word(threadIdx.x) << window_bits) + earlier; }, staged);
}
