// A block deals a chunk of items out to bins in global memory, and keeps their order within a bin.
// It first sorts the chunk by bin in shared memory, so that each bin's share is written as one run.
#pragma once

#include "../scan.cuh"
#include "rank.cuh"

// Word is an unsigned integer that holds every key, and the number of items.
template <typename Word>
struct alignas(2 * sizeof(Word)) Item {
  Word key, position;
};

// cuda.py has the same numbers. There is a thread for each bin.
constexpr int MAX_BIN_BITS = 9, MAX_BINS = 1 << MAX_BIN_BITS, CHUNK_BYTES = 32 << 10;
template <typename Word> constexpr int CHUNK_ITEMS = CHUNK_BYTES / sizeof(Item<Word>);
template <typename Word> constexpr int HELD_ITEMS = CHUNK_ITEMS<Word> / MAX_BINS;

// Writes the first `length` items of the chunk, held as `place_in_chunk` says, to `out`. An item
// goes to bin_of(item), which has `bits` bits. Thread b calls reserve(count) for the place in `out`
// of the chunk's `count` items of bin b.
template <typename Word, typename BinOf, typename Reserve>
__device__ __forceinline__ void partition_chunk(const Item<Word> (&held)[HELD_ITEMS<Word>],
                                                int length, int bits, BinOf bin_of, Reserve reserve,
                                                Item<Word>* __restrict__ out) {
  constexpr int HELD = HELD_ITEMS<Word>, WARPS = MAX_BINS / 32;
  __shared__ union {
    uint16_t counts[WARPS][MAX_BINS];
    Item<Word> items[CHUNK_ITEMS<Word>];
  } memory;
  __shared__ Word shifts[MAX_BINS];  // from a place in the sorted chunk to a place in `out`
  uint16_t* counts = memory.counts[threadIdx.x / 32];
  const int bins = 1 << bits;

  int bin[HELD], place[HELD];
#pragma unroll
  for (int i = 0; i < HELD; ++i) bin[i] = place_in_chunk<HELD>(i) < length ? bin_of(held[i]) : -1;
  __syncthreads();  // the last chunk has been written out
  for (int b = threadIdx.x % 32; b < bins; b += 32) counts[b] = 0;
  rank_in_warp<MAX_BIN_BITS>(bin, bits, counts, place);
  __syncthreads();  // every warp has counted

  int count = 0, total;
  if (threadIdx.x < bins) {
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) count += memory.counts[warp][threadIdx.x];
  }
  const Word target = count ? reserve(count) : 0;
  const int start = block_exclusive_sum(count, total);
  if (count) {
    int next = start;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) {
      const int of_warp = memory.counts[warp][threadIdx.x];
      memory.counts[warp][threadIdx.x] = next;
      next += of_warp;
    }
  }
  __syncthreads();  // the counts have become places
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    if (bin[i] >= 0) place[i] += counts[bin[i]];
  }
  __syncthreads();  // the places have been read
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    if (bin[i] >= 0) memory.items[swizzled(place[i])] = held[i];
  }
  shifts[threadIdx.x] = target - start;
  __syncthreads();  // the chunk is sorted
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    const int sorted = i * MAX_BINS + threadIdx.x;
    if (sorted >= length) break;
    const Item<Word> item = memory.items[swizzled(sorted)];
    out[Word(shifts[bin_of(item)] + sorted)] = item;
  }
}

// How many of `n` items, sorted by key, have a key below `key`.
template <typename Word>
__device__ __forceinline__ Word items_below(const Item<Word>* __restrict__ items, Word n, Word key) {
  Word below = 0;
  for (; n > 1; n -= n / 2) {
    if (items[below + n / 2].key < key) below += n / 2;
  }
  return below + (n && items[below].key < key);
}
