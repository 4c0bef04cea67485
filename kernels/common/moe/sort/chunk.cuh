// A stable radix sort of one chunk of tokens by expert, in a block's shared memory. In each pass a
// warp ranks its own tokens by one digit, a scan over [digit][warp] turns those ranks into places,
// and the tokens change hands. Dropped tokens are left out.
#pragma once

#include "../../scan.cuh"
#include "../../sort/warp.cuh"

constexpr int kWarps = 32, kThreads = 32 * kWarps;
constexpr int kHeld = 4, kChunk = kHeld * kThreads;  // tokens in a thread, and in a block
constexpr int kDigitBits = 8, kDigits = 1 << kDigitBits;

struct alignas(8) Token {
  int expert;  // -1 if it is dropped
  int origin;  // its place in the chunk before the sort
};

// Where a place lies in shared memory. Periodic keys send a warp's items to places that are a power
// of two apart, which would otherwise all be in one bank. It permutes each aligned 16 of 4096 places.
__device__ __forceinline__ int swizzled(int place) {
  return place ^ ((place >> 4 ^ place >> 8) & 15);
}

union ChunkMemory {
  uint16_t counts[kWarps][kDigits + 2];  // padded, so that the scan's reads hit different banks
  Token tokens[kChunk];
  int64_t slots[kChunk];

  __device__ Token& token(int place) { return tokens[swizzled(place)]; }
  __device__ int64_t& slot(int place) { return slots[swizzled(place)]; }
};

__device__ __forceinline__ int place_of(int t) { return place_in_chunk<kHeld>(t); }

// Turns the counts into their exclusive sum in [digit][warp] order, and returns the total.
__device__ __forceinline__ int scan_counts(ChunkMemory& memory) {
  constexpr int Each = kWarps * kDigits / kThreads;
  const int digit = threadIdx.x * Each / kWarps, first = threadIdx.x * Each % kWarps;
  int before[Each], sum = 0, total;
#pragma unroll
  for (int w = 0; w < Each; ++w) {
    before[w] = sum;
    sum += memory.counts[first + w][digit];
  }
  const int start = block_exclusive_sum(sum, total);
#pragma unroll
  for (int w = 0; w < Each; ++w) memory.counts[first + w][digit] = start + before[w];
  return total;
}

// Sorts the first `length` places, whose experts have `bits` bits, and returns how many tokens are
// not dropped. They are then both in `held` and in memory.tokens.
__device__ __forceinline__ int sort_chunk(Token (&held)[kHeld], int length, int bits,
                                          ChunkMemory& memory) {
  uint16_t* counts = memory.counts[threadIdx.x / 32];
  int shift = 0;
  do {
    int digit[kHeld], rank[kHeld];
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      digit[t] = held[t].expert < 0 ? -1 : held[t].expert >> shift & (kDigits - 1);
    }
    __syncthreads();  // the memory is free
#pragma unroll
    for (int d = 0; d < kDigits; d += 32) counts[d + threadIdx.x % 32] = 0;
    if (__any_sync(0xffffffffu, place_of(0) < length)) {
#pragma unroll
      for (int t = 0; t < kHeld; ++t) {
        const uint32_t kept = __ballot_sync(0xffffffffu, digit[t] >= 0);
        rank[t] = rank_in_warp<kDigitBits>(digit[t] & (kDigits - 1), counts, kept);
      }
    }
    __syncthreads();  // every warp has counted
    length = scan_counts(memory);
    __syncthreads();  // the counts are scanned
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      if (digit[t] >= 0) rank[t] += counts[digit[t]];
    }
    __syncthreads();  // the counts have been read
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      if (digit[t] >= 0) memory.token(rank[t]) = held[t];
    }
    __syncthreads();  // the tokens are in place
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      held[t] = place_of(t) < length ? memory.token(place_of(t)) : Token{-1, 0};
    }
    shift += kDigitBits;
  } while (shift < bits);
  return length;
}
