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

// Those of `lanes` that have this lane's digit. They are found with a ballot per bit, at a cost that
// does not depend on the digits. Every lane calls.
template <int BITS>
__device__ __forceinline__ uint32_t peers_of(uint32_t digit, uint32_t lanes = ~0u) {
  if (BITS % 2) lanes &= lanes_alike(digit, 1u << (BITS - 1));
#pragma unroll
  for (int bit = 0; bit < BITS - 1; bit += 2) {
    const uint32_t low = lanes_alike(digit, 1u << bit), high = lanes_alike(digit, 2u << bit);
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(lanes) : "r"(low), "r"(high));  // both ands in one
  }
  return lanes;
}

// The rank of this lane's digit among the warp's equal ones so far, which `counts` counts. Every lane
// calls, and only `lanes` are counted.
template <int BITS>
__device__ __forceinline__ uint32_t rank_in_warp(uint32_t digit, uint16_t* counts,
                                                 uint32_t lanes = ~0u) {
  const int lane = threadIdx.x % 32;
  const uint32_t peers = peers_of<BITS>(digit, lanes);
  __syncwarp();  // the earlier digits are counted
  const uint32_t rank = counts[digit] + __popc(peers & ((1u << lane) - 1));
  __syncwarp();  // every lane has read its count
  if (peers >> lane == 1) counts[digit] = rank + 1;
  return rank;
}

// The same in any order of the lanes, with two counts to a word. It is quicker if few digits are equal.
__device__ __forceinline__ uint32_t any_rank_in_warp(uint32_t digit, uint32_t* pairs) {
  const int shift = digit % 2 * 16;
  return uint16_t(atomicAdd(pairs + digit / 2, 1u << shift) >> shift);
}
