// Long keys are mostly told apart by their leading digits. So sort by those alone, and then put each
// item in its place among the few that tie with it. A sample says how many digits that takes.
#include <opframe/block.cuh>

#include "../hash.cuh"
#include "items.cuh"
#include "kinds.cuh"

constexpr int SAMPLE_THREADS = 1024, SAMPLES_EACH = 8;  // as in cuda_leading.py

// Block b counts the samples that repeat another's key without its lowest `shift - b * step` bits.
// Shared memory has `slots` words, for fingerprints of what is left of the keys.
template <typename Bits>
__global__ void __launch_bounds__(SAMPLE_THREADS)
    count_ties(const Bits* __restrict__ x, int64_t n, Kind kind, uint64_t base, int shift, int step,
               int samples, uint32_t slots, uint64_t seed, int64_t* repeats) {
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
    const uint32_t print = hash_of(leading, seed) | 1;
    uint32_t slot = __umulhi(print, slots), held;
    while ((held = atomicCAS(seen + slot, 0u, print)) && held != print) {
      slot = slot + 1 == slots ? 0 : slot + 1;
    }
    count += held != 0;
  }
  count = opframe::block_sum(count);
  if (threadIdx.x == 0) repeats[blockIdx.x] = count;
}

// The largest distance, up to `most`, at which ties(distance) holds. It holds at 1.
template <typename Ties>
__device__ __forceinline__ int64_t reach(int64_t most, Ties ties) {
  int64_t found = 1, step = 1;
  for (; found + step <= most && ties(found + step); step *= 2) found += step;
  while (step /= 2) {
    if (found + step <= most && ties(found + step)) found += step;
  }
  return found;
}

// `items` are sorted but for the lowest `shift` bits of their keys. The work is the sum of the
// squares of the numbers that tie, which is what the sample has measured.
template <bool POSITIONS>
__global__ void __launch_bounds__(256)
    settle_ties(const ItemOf<uint64_t, POSITIONS>* __restrict__ items, int64_t n, int shift,
                ItemOf<uint64_t, POSITIONS>* __restrict__ out) {
  constexpr int EACH = POSITIONS ? 2 : 4;  // as in cuda_leading.py
  const int64_t first = int64_t(blockIdx.x) * blockDim.x * EACH + threadIdx.x;
  ItemOf<uint64_t, POSITIONS> own[EACH];
#pragma unroll
  for (int k = 0; k < EACH; ++k) own[k] = items[min(first + k * blockDim.x, n - 1)];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    const int64_t i = first + k * blockDim.x;
    if (i >= n) return;
    const uint64_t key = own[k].key;
    const auto ties = [=](int64_t other) { return (items[other].key ^ key) >> shift == 0; };
    const bool before = i > 0 && ties(i - 1), after = i + 1 < n && ties(i + 1);
    int64_t place = i;
    if (before) {
      const int64_t begin = i - reach(i, [=](int64_t distance) { return ties(i - distance); });
      for (int64_t other = begin; other < i; ++other) place -= items[other].key > key;
    }
    if (after) {
      const int64_t last = i + reach(n - 1 - i, [=](int64_t distance) { return ties(i + distance); });
      for (int64_t other = last; other > i; --other) place += items[other].key < key;
    }
    out[place] = own[k];
  }
}
