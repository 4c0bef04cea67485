// The warp layer of the radix sort: a warp ranks its items by one digit.
#pragma once

// The place in a block's chunk of this thread's item number i, of HELD. A warp's items are adjacent.
template <int HELD>
__device__ __forceinline__ int place_in_chunk(int i) {
  return threadIdx.x / 32 * 32 * HELD + 32 * i + threadIdx.x % 32;
}

// Where a place lies in shared memory. Periodic keys send a warp's items to places that are a power
// of two apart, which would otherwise all be in one bank. It permutes each aligned 16 of 4096 places.
__device__ __forceinline__ int swizzled(int place) {
  return place ^ ((place >> 4 ^ place >> 8) & 15);
}

// Ranks a warp's items among those with the same digit, and adds each digit's count to `counts`.
// A digit has `bits` bits, at most MAX_BITS, or is -1 for no item. Lanes with the same digit find
// each other with a ballot per bit, at a cost that does not depend on the digits.
template <int MAX_BITS, int HELD>
__device__ __forceinline__ void rank_in_warp(const int (&digit)[HELD], int bits, uint16_t* counts,
                                             int (&rank)[HELD]) {
  const unsigned lanes_before = (1u << threadIdx.x % 32) - 1;
  unsigned peers[HELD];
#pragma unroll
  for (int i = 0; i < HELD; ++i) peers[i] = __ballot_sync(0xffffffffu, digit[i] >= 0);
#pragma unroll
  for (int bit = 0; bit < MAX_BITS; ++bit) {
    if (bit == bits) break;
#pragma unroll
    for (int i = 0; i < HELD; ++i) {
      const bool set = digit[i] & 1 << bit;
      const unsigned with_bit = __ballot_sync(0xffffffffu, set);
      peers[i] &= set ? with_bit : ~with_bit;
    }
  }
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    __syncwarp();  // the earlier items are counted
    const int earlier = digit[i] >= 0 ? counts[digit[i]] : 0;
    rank[i] = earlier + __popc(peers[i] & lanes_before);
    __syncwarp();  // every lane has read its count
    if (digit[i] >= 0 && rank[i] == earlier) counts[digit[i]] = earlier + __popc(peers[i]);
  }
}
