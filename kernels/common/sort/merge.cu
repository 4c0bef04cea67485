// The launches of the merge sort: blocks make sorted runs, and then many runs are merged at a time.
#include "kinds.cuh"
#include "merge.cuh"

template <typename Bits>
__global__ void __launch_bounds__(MERGE_THREADS)
    make_runs(const Bits* __restrict__ x, int n, Kind kind, Item<opframe::key_t<Bits>>* __restrict__ out) {
  using Word = opframe::key_t<Bits>;
  const int i = opframe::thread_index(), length = min(n - int(blockIdx.x) * MERGE_THREADS, MERGE_THREADS);
  const auto* sorted = sort_in_block<Word>(key_of(x[min(i, n - 1)], kind), i, length);
  if (i < n) out[i] = sorted[threadIdx.x];
}

// Merges runs of 2^width_bits items, as many at a time as the block has warps, which is a power of
// two. The block has an item in each lane, and each warp searches one run for all of them.
template <typename Word>
__global__ void __launch_bounds__(1024)
    merge_runs(const Item<Word>* __restrict__ items, int n, int width_bits, Item<Word>* __restrict__ out) {
  __shared__ int before[32][32];
  const int lane = threadIdx.x % 32, way = threadIdx.x / 32, ways = blockDim.x / 32;
  const int i = blockIdx.x * 32 + lane, begin = i & -(ways << width_bits);
  const int first = begin + (way << width_bits);
  const Item<Word> own = items[min(i, n - 1)];
  const Item<Word>* run = items + first;
  int found = 0, left = min(n - first, 1 << width_bits);
  if (first >> width_bits == i >> width_bits) {
    found = i - first;
  } else if (left > 0 && (first < i || own.key)) {
    const Word most = own.key - (first > i);  // Equal keys precede it if they are in an earlier run.
    for (; left > 1; left -= left / 2) found += run[found + left / 2].key <= most ? left / 2 : 0;
    found += run[found].key <= most;
  }
  before[way][lane] = found;
  __syncthreads();  // every run is searched
  if (way > 0 || i >= n) return;
  for (int other = 1; other < ways; ++other) found += before[other][lane];
  out[begin + found] = own;
}
