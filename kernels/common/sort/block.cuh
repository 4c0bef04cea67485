// The block layer of the radix sort. A block sorts a chunk of items by one digit in shared memory.
// It can then deal them out to global memory, each bin's share as one run, or go on to the next digit.
#pragma once

#include <opframe/block.cuh>

#include "items.cuh"
#include "warp.cuh"

// cuda.py has the same numbers. A block has a thread for each bin.
constexpr int MAX_BIN_BITS = 9, MAX_BINS = 1 << MAX_BIN_BITS, CHUNK_BYTES = 32 << 10;
template <typename I> constexpr int CHUNK_ITEMS = CHUNK_BYTES / sizeof(I);
template <typename I> constexpr int HELD_ITEMS = CHUNK_ITEMS<I> / MAX_BINS;
// A thread has registers to rank this many items at once.
constexpr int MAX_RANKED = 8;

// Sorts the first `length` items of the chunk, held as `place_in_chunk` says, by bin_of(item), which
// has `bits` bits. Returns them in shared memory, at `swizzled` places. Thread b calls
// counted(count, start) for bin b, unless that is empty; all threads see what it wrote.
template <typename I, typename BinOf, typename Counted>
__device__ __forceinline__ const I* sort_by_bin(const I (&held)[HELD_ITEMS<I>], int length,
                                                int bits, BinOf bin_of, Counted counted) {
  constexpr int HELD = HELD_ITEMS<I>, WARPS = MAX_BINS / 32;
  constexpr int BATCH = HELD < MAX_RANKED ? HELD : MAX_RANKED;
  __shared__ union {
    uint16_t counts[WARPS][MAX_BINS];
    I items[CHUNK_ITEMS<I>];
  } memory;
  uint16_t* counts = memory.counts[threadIdx.x / 32];
  const int bins = 1 << bits;
  const auto holds = [=](int i) { return place_in_chunk<HELD>(i) < length; };

  __syncthreads();  // the last call's items have been read
  for (int b = threadIdx.x % 32; b < bins; b += 32) counts[b] = 0;
  int place[HELD / BATCH][BATCH];
#pragma unroll
  for (int first = 0; first < HELD; first += BATCH) {
    if (place_in_chunk<HELD>(first) / 32 * 32 >= length) break;
    int bin[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) bin[i] = holds(first + i) ? bin_of(held[first + i]) : -1;
    rank_in_warp<MAX_BIN_BITS>(bin, bits, counts, place[first / BATCH]);
  }
  __syncthreads();  // every warp has counted

  int count = 0, total;
  if (threadIdx.x < bins) {
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) count += memory.counts[warp][threadIdx.x];
  }
  const int start = opframe::block_exclusive_sum(count, total);
  if (count) {
    counted(count, start);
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
    if (holds(i)) place[i / BATCH][i % BATCH] += counts[bin_of(held[i])];
  }
  __syncthreads();  // the places have been read
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    if (holds(i)) memory.items[swizzled(place[i / BATCH][i % BATCH])] = held[i];
  }
  __syncthreads();  // the chunk is sorted
  return memory.items;
}

// Writes the chunk to `out`, in order within each bin. Thread b calls reserve(count) for the place
// in `out` of the chunk's `count` items of bin b.
template <typename I, typename BinOf, typename Reserve>
__device__ __forceinline__ void partition_chunk(const I (&held)[HELD_ITEMS<I>], int length,
                                                int bits, BinOf bin_of, Reserve reserve,
                                                I* __restrict__ out) {
  using Word = decltype(I::key);
  __shared__ Word shifts[MAX_BINS];  // from a place in the sorted chunk to a place in `out`
  const I* sorted = sort_by_bin(held, length, bits, bin_of, [&](int count, int start) {
    shifts[threadIdx.x] = reserve(count) - start;
  });
#pragma unroll
  for (int i = 0; i < HELD_ITEMS<I>; ++i) {
    const int place = i * MAX_BINS + threadIdx.x;
    if (place >= length) break;
    const I item = sorted[swizzled(place)];
    out[Word(shifts[bin_of(item)] + place)] = item;
  }
}

// Sorts the chunk where it is held, by the bits [low, high) of its keys.
template <typename I>
__device__ __forceinline__ void sort_chunk(I (&held)[HELD_ITEMS<I>], int length, int low, int high) {
  for (int shift = low; shift < high; shift += MAX_BIN_BITS) {
    const int bits = min(high - shift, MAX_BIN_BITS);
    const auto digit = [=](I item) { return int(item.key >> shift) & ((1 << bits) - 1); };
    const I* sorted = sort_by_bin(held, length, bits, digit, [](int, int) {});
#pragma unroll
    for (int i = 0; i < HELD_ITEMS<I>; ++i) {
      held[i] = sorted[swizzled(place_in_chunk<HELD_ITEMS<I>>(i))];
    }
  }
}
