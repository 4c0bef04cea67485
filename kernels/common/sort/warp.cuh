// The warp layer of the radix sort: a warp ranks its items by one digit.
#pragma once

// The place in a block's chunk of this thread's item number i, of HELD. A warp's items are adjacent.
template <int HELD>
__device__ __forceinline__ int place_in_chunk(int i) {
  return threadIdx.x / 32 * 32 * HELD + 32 * i + threadIdx.x % 32;
}

// The lanes whose digit agrees with this lane's in the bit `mask`. In C++ it takes twice the
// instructions, as the compiler then tests the bit twice.
__device__ __forceinline__ uint32_t lanes_alike(uint32_t digit, uint32_t mask) {
  uint32_t lanes;
  asm volatile(
      "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
      "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(digit), "r"(mask));
  return lanes;
}

// The rank of this lane's digit among the warp's equal ones so far, which `counts` counts. Lanes with
// the same digit find each other with a ballot per bit, at a cost that does not depend on the digits.
// Every lane calls, and only `lanes` are counted.
template <int BITS>
__device__ __forceinline__ uint32_t rank_in_warp(uint32_t digit, uint16_t* counts,
                                                 uint32_t lanes = ~0u) {
  const int lane = threadIdx.x % 32;
  uint32_t peers = lanes;
#pragma unroll
  for (int bit = 0; bit < BITS; ++bit) peers &= lanes_alike(digit, 1u << bit);
  __syncwarp();  // the earlier digits are counted
  const uint32_t rank = counts[digit] + __popc(peers & ((1u << lane) - 1));
  __syncwarp();  // every lane has read its count
  if (peers >> lane == 1) counts[digit] = rank + 1;
  return rank;
}
