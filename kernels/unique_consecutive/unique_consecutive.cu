// Two passes, in which each warp has its own span of x. The first marks with one bit each element
// that starts a run, and counts them so that the host can size the outputs. The second needs only
// those bits to place every run, and reads x just where one starts.
#include "../common/scan.cuh"

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;
// A warp takes this many words of marks at a time, to keep as many loads in flight.
constexpr int WORDS = 8;
constexpr int GROUP = 32 * WORDS;

using Marks = opframe::Pack<uint32_t, WORDS>;

// The runs that start in a stretch of x: how many, and where the last does (0 if none).
struct alignas(16) Runs {
  int64_t count, last;

  __device__ void add(const Runs& other) { count += other.count, last = max(last, other.last); }
  __device__ void add(uint32_t word, int64_t position) {
    if (word) add({__popc(word), position + 31 - __clz(word)});
  }
};

// A block's runs, and those of each of its warps.
struct Summary {
  Runs block, warps[WARPS];
};

// With FLAGS, x says for each position whether it differs from the one before.
template <typename T, bool FLAGS>
__global__ void __launch_bounds__(THREADS)
    mark_runs(const T* __restrict__ x, int64_t length, int64_t span, Marks* __restrict__ marks,
              Summary* summaries, int64_t* mailbox) {
  const int lane = threadIdx.x % 32;
  const int64_t begin = opframe::thread_index() / 32 * span;
  Runs runs{0, 0};
  // Backwards, so that what the second pass reads first is still in the cache.
  for (int64_t group = begin + span - GROUP; group >= begin; group -= GROUP) {
    if (group >= length) continue;
    bool starts[WORDS];
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
      const int64_t position = group + 32 * k + lane, i = min(position, length - 1);
      const bool differs = FLAGS ? x[i] != T(0.0f) : x[i] != x[i - (i > 0)];
      starts[k] = (differs | (i == 0)) & (position < length);
    }
    Marks words;
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
      runs.add(words.v[k] = __ballot_sync(0xffffffffu, starts[k]), group + 32 * k);
    }
    if (lane == 0) marks[group / GROUP] = words;
  }
  Summary& summary = summaries[blockIdx.x];
  if (lane == 0) summary.warps[threadIdx.x / 32] = runs;
  __syncthreads();  // every warp's runs are written
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < WARPS; ++warp) runs.add(summary.warps[warp]);
  summary.block = runs;
  mailbox[blockIdx.x] = runs.count;
}

// The runs that start before this warp's span.
__device__ inline Runs runs_before(const Summary* summaries) {
  __shared__ uint64_t last;
  if (threadIdx.x == 0) last = 0;
  Runs own{0, 0}, runs;
  for (int b = threadIdx.x; b < blockIdx.x; b += THREADS) own.add(summaries[b].block);
  block_exclusive_sum(own.count, runs.count);
  if (own.count) atomicMax(&last, uint64_t(own.last));
  __syncthreads();  // every thread has had its say
  runs.last = last;
  for (int warp = 0; warp < threadIdx.x / 32; ++warp) runs.add(summaries[blockIdx.x].warps[warp]);
  return runs;
}

// out gets each run's first element, or with no x its position. index and counts may be null.
template <typename T, typename Index>
__global__ void __launch_bounds__(THREADS)
    write_runs(const T* __restrict__ x, int64_t length, int64_t span,
               const Marks* __restrict__ marks, const Summary* __restrict__ summaries,
               T* __restrict__ out, Index* __restrict__ index, Index* __restrict__ counts) {
  const int lane = threadIdx.x % 32;
  const int64_t begin = opframe::thread_index() / 32 * span, end = min(begin + span, length);
  Runs runs = runs_before(summaries);
  for (int64_t group = begin; group < end; group += GROUP) {
    const Marks words = marks[group / GROUP];
    T values[WORDS];
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
      const int64_t i = group + 32 * k + lane;
      if (words.v[k] >> lane & 1) values[k] = x ? x[i] : T(i);
    }
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
      const int64_t i = group + 32 * k + lane;
      const bool starts = words.v[k] >> lane & 1;
      Runs before = runs;
      before.add(words.v[k] & ((1u << lane) - 1), group + 32 * k);
      if (starts) out[before.count] = values[k];
      if (index && i < length) index[i] = before.count + starts - 1;
      if (counts && starts && i > 0) counts[before.count - 1] = i - before.last;
      runs.add(words.v[k], group + 32 * k);
    }
  }
  if (counts && begin < length && end == length && lane == 0) {
    counts[runs.count - 1] = length - runs.last;
  }
}
