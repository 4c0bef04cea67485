// Hashes that keep the order of the data from deciding how long a kernel takes.
#pragma once

// Multiples of this, modulo 2^32, spread evenly.
constexpr uint32_t GOLDEN_RATIO = 0x9e3779b9;
constexpr uint32_t BANKS = 32;

// A position below n. Those of successive seeds fall as if at random, in step with no period.
__device__ inline int64_t sample_position(uint64_t seed, int64_t n) {
  for (int round = 0; round < 3; ++round) seed = (seed ^ seed >> 32) * 0x9e3779b97f4a7c15;
  return __umul64hi(seed, n);
}

// Where a bin lies in shared memory, and which bin lies there. Each row of BANKS bins has an order
// of its own, so that ids a power of two apart do not queue at one bank.
__device__ __forceinline__ uint32_t swizzle(uint32_t bin) {
  return bin ^ (bin / BANKS * GOLDEN_RATIO >> 27);
}

// How many places that many bins take. The first row keeps its order.
__device__ __forceinline__ uint32_t swizzled_size(uint32_t bins) {
  return bins < BANKS ? bins : (bins + BANKS - 1) / BANKS * BANKS;
}

// `index` of `count`, moved round by a distance that is different in each `turn`.
__device__ __forceinline__ uint32_t rotate(uint32_t index, uint32_t count, uint32_t turn) {
  index += __umulhi(turn * GOLDEN_RATIO, count);
  return index < count ? index : index - count;
}
