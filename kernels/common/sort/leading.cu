// Long keys are mostly told apart by their leading digits. So sort by those alone, and then put each
// item in its place among the few that tie with it. A sample says how many digits that takes.
#include <opframe/block.cuh>

#include "../hash.cuh"
#include "../prefetch.cuh"
#include "items.cuh"
#include "kinds.cuh"

constexpr int SAMPLE_THREADS = 1024, SAMPLES_EACH = 8;  // as in cuda_leading.py

// Block b counts the pairs of samples that tie without their lowest `shift - b * step` bits. Shared
// memory has `slots` words, each a fingerprint above a count of 8 bits.
template <typename Bits>
__global__ void __launch_bounds__(SAMPLE_THREADS)
    count_ties(const Bits* __restrict__ x, int64_t n, Kind kind, uint64_t base, int shift, int step,
               int samples, uint32_t slots, uint64_t seed, int64_t* pairs) {
  uint32_t* seen = opframe::shared<uint32_t>();
  Bits drawn[SAMPLES_EACH];
#pragma unroll
  for (int k = 0; k < SAMPLES_EACH; ++k) {
    const int sample = k * SAMPLE_THREADS + threadIdx.x;
    if (sample < samples) drawn[k] = x[random_position(sample, n, seed)];
  }
  for (int slot = threadIdx.x; slot < slots; slot += SAMPLE_THREADS) seen[slot] = 0;
  __syncthreads();  // the slots are clear
  int count = 0;
#pragma unroll
  for (int k = 0; k < SAMPLES_EACH; ++k) {
    if (k * SAMPLE_THREADS + threadIdx.x >= samples) break;
    const uint64_t leading = (key_of(drawn[k], kind) - base) >> (shift - int(blockIdx.x) * step);
    const uint32_t hash = hash_of(leading, seed), print = hash << 8;
    uint32_t slot = __umulhi(hash, slots);
    for (int probe = 0; probe < 3; ++probe, slot = slot + 1 == slots ? 0 : slot + 1) {
      const uint32_t held = atomicCAS(seen + slot, 0u, print | 1);
      if (!held) break;
      if (held >> 8 != print >> 8) continue;
      count += atomicAdd(seen + slot, 1u) & 255;
      break;
    }
  }
  count = opframe::block_sum(count);
  if (threadIdx.x == 0) pairs[blockIdx.x] = count;
}

// How many of the items that tie with `own` on one side of it belong on its other side. `STEP` is 1
// or -1, and `room` items lie that way.
template <int STEP, typename I>
__device__ __forceinline__ int64_t out_of_order(const I* own, uint64_t key, int64_t room, uint64_t low_bits) {
  constexpr int STRIDE = 16;
  const auto ties = [=](const I* other) { return (other->key ^ key) <= low_bits; };
  const auto passes = [=](const I* other) { return STEP > 0 ? other->key < key : other->key > key; };
  const I *last = own + STEP * room, *other = own;
  int64_t count = 0;
  for (int walked = 1; other != last && ties(other + STEP); ++walked) {
    count += passes(other += STEP);
    if (walked != STRIDE) continue;
    // In a crowd, the loads need not wait for each other.
    for (; (last - other) * STEP >= STRIDE && ties(other + STEP * STRIDE); other += STEP * STRIDE) {
      int passed = 0;
#pragma unroll
      for (int k = 1; k <= STRIDE; ++k) passed += passes(other + STEP * k);
      count += passed;
    }
  }
  return count;
}

// `items` are sorted but for the lowest `shift` bits of their keys. The work is the sum of the
// squares of the numbers that tie, which is what the sample has measured.
template <bool POSITIONS>
__global__ void __launch_bounds__(256)
    settle_ties(const ItemOf<uint64_t, POSITIONS>* __restrict__ items, int64_t n, int shift,
                ItemOf<uint64_t, POSITIONS>* __restrict__ out) {
  constexpr int EACH = 8;  // as in cuda_leading.py
  const int64_t first = int64_t(blockIdx.x) * blockDim.x * EACH + threadIdx.x;
  prefetch_in_block(items + first - threadIdx.x, min(n - first + threadIdx.x, int64_t(blockDim.x) * EACH));
  const uint64_t low_bits = (1ull << shift) - 1;
#pragma unroll 1
  for (int64_t i = first; i < min(n, first + blockDim.x * EACH); i += blockDim.x) {
    const auto own = items[i];
    out[i + out_of_order<1>(items + i, own.key, n - 1 - i, low_bits) -
        out_of_order<-1>(items + i, own.key, i, low_bits)] = own;
  }
}
