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

// Merges each `ways` runs of 2^width_bits items. A thread searches in WAYS of them at once.
template <typename Word>
__global__ void merge_runs(const Item<Word>* __restrict__ items, int n, int width_bits, int ways,
                           Item<Word>* __restrict__ out) {
  constexpr int WAYS = 8;  // as in cuda_merge.py
  const int i = opframe::thread_index(), width = 1 << width_bits;
  if (i >= n) return;
  const Item<Word> own = items[i];
  const int begin = i & -(ways * width), end = min(begin + ways * width, n);
  // Its own run is searched like the others, as equal keys go by where they are.
  const auto precedes = [=](int other) {
    const Word key = items[min(other, end - 1)].key;
    return other < end && (key < own.key || (key == own.key && other < i));
  };
  int place = begin;
  for (int first = begin; first < end; first += WAYS * width) {
    int found[WAYS];
#pragma unroll
    for (int way = 0; way < WAYS; ++way) found[way] = first + way * width;
    for (int step = width / 2; step; step /= 2) {
#pragma unroll
      for (int way = 0; way < WAYS; ++way) found[way] += precedes(found[way] + step - 1) ? step : 0;
    }
#pragma unroll
    for (int way = 0; way < WAYS; ++way) place += (found[way] & (width - 1)) + precedes(found[way]);
  }
  out[place] = own;
}
