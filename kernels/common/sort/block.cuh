// The block layer of the radix sort. A block sorts a chunk of items by one digit in shared memory.
// It can then deal them out to global memory, each bin's share as one run, or go on to the next digit.
#pragma once

#include <opframe/block.cuh>

#include "items.cuh"
#include "warp.cuh"

// cuda.py has the same numbers. A block has a thread for each bin.
constexpr int MAX_BIN_BITS = 9, MAX_BINS = 1 << MAX_BIN_BITS, CHUNK_BYTES = 32 << 10;
// With more lanes than this in one bin, atomics are slower than ballots.
constexpr int MAX_SPREAD_PEERS = 8;
template <typename I> constexpr int CHUNK_ITEMS = CHUNK_BYTES / sizeof(I);
template <typename I> constexpr int HELD_ITEMS = CHUNK_ITEMS<I> / MAX_BINS;

// Where a place in a sorted chunk lies in shared memory. Periodic keys send a warp's items to places
// that are a power of two apart, which without the gaps would all be in one bank.
template <typename I> __device__ constexpr unsigned spaced(unsigned place) {
  return place + place / (128 / sizeof(I));
}

// Sorts the first `length` items of the chunk, held as `place_in_chunk` says, by bin_of(item).
// Returns them in shared memory, at `spaced` places. Thread b calls counted(count) for bin b as soon
// as it can, and placed(count, start) as late; all threads see what that wrote. Only if STABLE do a
// bin's items keep their order.
template <bool STABLE, typename I, typename BinOf, typename Counted, typename Placed>
__device__ __forceinline__ const I* sort_by_bin(const I (&held)[HELD_ITEMS<I>], int length,
                                                BinOf bin_of, Counted counted, Placed placed) {
  constexpr int HELD = HELD_ITEMS<I>, WARPS = MAX_BINS / 32, PAIRS = MAX_BINS / 2;
  __shared__ union {
    // Each warp's 16-bit counts, two to a word. The lines' halves start in different banks.
    alignas(8) uint32_t pairs[WARPS][PAIRS + 2];
    I items[spaced<I>(CHUNK_ITEMS<I>)];
  } memory;
  uint32_t* line = memory.pairs[threadIdx.x / 32];
  uint16_t* counts = reinterpret_cast<uint16_t*>(line);
  const int left = length - place_in_chunk<HELD>(0);
  const bool busy = __any_sync(0xffffffffu, left > 0);

  __syncthreads();  // the last call's items have been read
#pragma unroll
  for (int k = 0; k < PAIRS / 64; ++k) reinterpret_cast<uint64_t*>(line)[32 * k + threadIdx.x % 32] = 0;
  uint32_t place[HELD];  // at first the bin, below the rank in the warp
  const auto is_spread = [](uint32_t bin) {
    return __all_sync(0xffffffffu, __popc(peers_of<MAX_BIN_BITS>(bin)) <= MAX_SPREAD_PEERS);
  };
  if (!STABLE && length == CHUNK_ITEMS<I> && is_spread(bin_of(held[0]))) {
    __syncwarp();  // the counts are clear
#pragma unroll
    for (int i = 0; i < HELD; ++i) place[i] = any_rank_in_warp(bin_of(held[i]), line) << 16 | bin_of(held[i]);
  } else if (busy) {
#pragma unroll
    for (int i = 0; i < HELD; ++i) {
      // What lies past the end goes last, in the last bin.
      const uint32_t bin = 32 * i < left ? bin_of(held[i]) : MAX_BINS - 1;
      place[i] = rank_in_warp<MAX_BIN_BITS>(bin, counts) << 16 | bin;
    }
  }
  __syncthreads();  // every warp has counted

  // Two neighbours share their two bins, and each adds up half of the warps.
  const int odd = threadIdx.x % 2;
  auto* lines = memory.pairs + odd * (WARPS / 2);
  uint32_t before[WARPS / 2], own = 0;
#pragma unroll
  for (int warp = 0; warp < WARPS / 2; ++warp) {
    before[warp] = own;
    own += lines[warp][threadIdx.x / 2];
  }
  const uint32_t other = __shfl_xor_sync(0xffffffffu, own, 1);
  int count = uint16_t((own + other) >> 16 * odd), total;
  if (threadIdx.x == MAX_BINS - 1) count -= (CHUNK_ITEMS<I> - length) % (32 * HELD);
  counted(count);
  const int start = opframe::block_exclusive_sum(count, total);
  const uint32_t half = start << 16 * odd;
  const uint32_t starts = half + __shfl_xor_sync(0xffffffffu, half, 1) + odd * other;
#pragma unroll
  for (int warp = 0; warp < WARPS / 2; ++warp) lines[warp][threadIdx.x / 2] = starts + before[warp];
  __syncthreads();  // the counts have become places
  if (busy) {
#pragma unroll
    for (int i = 0; i < HELD; ++i) place[i] = (place[i] >> 16) + counts[uint16_t(place[i])];
  }
  __syncthreads();  // the places have been read
  if (busy) {
#pragma unroll
    for (int i = 0; i < HELD; ++i) memory.items[spaced<I>(place[i])] = held[i];
  }
  placed(count, start);
  __syncthreads();  // the chunk is sorted
  return memory.items;
}

// Writes the chunk to `out`, if STABLE in order within each bin. Thread b calls counted(count) with the
// chunk's count of bin b, and later reserved(count) for the place of those items in `out`.
template <bool STABLE, typename I, typename BinOf, typename Counted, typename Reserved>
__device__ __forceinline__ void partition_chunk(const I (&held)[HELD_ITEMS<I>], int length,
                                                BinOf bin_of, Counted counted, Reserved reserved,
                                                I* __restrict__ out) {
  using Word = decltype(reserved(0));
  __shared__ Word shifts[MAX_BINS];  // from a place in the sorted chunk to a place in `out`
  const I* sorted = sort_by_bin<STABLE>(held, length, bin_of, counted, [&](int count, int start) {
    shifts[threadIdx.x] = reserved(count) - start;
  });
  sorted += spaced<I>(threadIdx.x);
  const auto write = [&](int i) {
    const I item = sorted[spaced<I>(i * MAX_BINS)];
    out[Word(shifts[bin_of(item)] + threadIdx.x + i * MAX_BINS)] = item;
  };
  if (length == CHUNK_ITEMS<I>) {
#pragma unroll
    for (int i = 0; i < HELD_ITEMS<I>; ++i) write(i);
  } else {
#pragma unroll 1
    for (int i = 0; i * MAX_BINS + threadIdx.x < length; ++i) write(i);
  }
}

// Sorts the chunk where it is held, by the bits [low, high) of its keys.
template <typename I>
__device__ __forceinline__ void sort_chunk(I (&held)[HELD_ITEMS<I>], int length, int low, int high) {
  for (int shift = low; shift < high; shift += MAX_BIN_BITS) {
    const int bits = min(high - shift, MAX_BIN_BITS);
    const auto digit = [=](I item) { return int(item.key >> shift) & ((1 << bits) - 1); };
    const I* sorted = sort_by_bin<true>(held, length, digit, [](int) {}, [](int, int) {});
#pragma unroll
    for (int i = 0; i < HELD_ITEMS<I>; ++i) {
      held[i] = sorted[spaced<I>(place_in_chunk<HELD_ITEMS<I>>(0)) + spaced<I>(32 * i)];
    }
  }
}
