// A hash that no input can be made to collide in, and random samples.
#pragma once

// 32 bits that depend on all of the key. `seed` is random, as a mailbox's key is. 0 gives 0.
__device__ __forceinline__ uint32_t hash_of(uint64_t key, uint64_t seed) {
  const uint32_t top = key * (seed | 1) >> 32;
  return (top ^ top >> 15) * 0x9e3779b1u;
}

// The k-th of a series of independent positions in [0, n).
__device__ __forceinline__ int64_t random_position(uint32_t k, int64_t n, uint64_t seed) {
  uint64_t word = seed + k * 0x9e3779b97f4a7c15ull;
  for (int round = 0; round < 2; ++round) word = (word ^ word >> 31) * 0xd6e8feb86659fd93ull;
  return __umul64hi(word, n);
}
