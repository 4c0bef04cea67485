// One pass finds the range of the keys, and about how many are distinct. For that, hashes are dealt
// to buckets that each keep their largest: the more distinct keys, the nearer the top that lies.
#include "../common/hash.cuh"
#include "elements.cuh"

// What the mailbox gets.
struct Survey {
  opframe::Sealed distinct;  // never much below BUCKETS
  uint64_t low, high;
};

// `after_trial`, it runs only if that failed.
template <typename Bits>
__global__ void __launch_bounds__(THREADS) survey(Elements<Bits> x, bool after_trial, Survey* out) {
  Totals* totals = x.totals;
  if (after_trial && !totals->overflowed) return;
  using Key = opframe::key_t<Bits>;
  __shared__ uint32_t largest[BUCKETS];
  if (threadIdx.x < BUCKETS) largest[threadIdx.x] = 0;
  __syncthreads();  // the buckets are clear
  Key low = ~Key(0), high = 0;
  x.for_each_batch(
      [&](const Key (&keys)[HELD], int64_t, int) {
#pragma unroll
        for (const Key key : keys) {
          low = min(low, key), high = max(high, key);
          const uint32_t hash = hash_of(key, x.seed);
          uint32_t* bucket = largest + (hash >> (32 - BUCKET_BITS));
          if (hash > *bucket) atomicMax(bucket, hash);
        }
      },
      [] { return true; });
  if (threadIdx.x < BUCKETS) atomicMax(totals->largest + threadIdx.x, largest[threadIdx.x] << BUCKET_BITS);
  low = opframe::block_min(low), high = opframe::block_max(high);
  if (threadIdx.x == 0) {
    atomicMax(&totals->not_low, ~uint64_t(low));
    atomicMax(&totals->high, uint64_t(high));
  }
  __threadfence();
  __syncthreads();  // the block's share of the totals is out
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&totals->finished, 1ull) == gridDim.x - 1)) return;

  __threadfence();
  const volatile Totals* all = totals;
  if (threadIdx.x == 0) {
    out->low = ~all->not_low, out->high = all->high;
    __threadfence_system();
  }
  const float gaps = opframe::block_sum(threadIdx.x < BUCKETS ? float(~all->largest[threadIdx.x]) : 0.f);
  if (threadIdx.x == 0) out->distinct.write(int64_t(0x1p32f * BUCKETS * BUCKETS / gaps), x.seed);
}
