// One pass of a stable radix sort of ids with their positions, lowest digit first. Each block counts
// the digits of one span of the items, and in a later launch moves that span to where the counts of
// all spans say. No block waits for another, and no step's cost depends on how the ids are spread.
#include "../prefetch.cuh"
#include "../stream.cuh"
#include "partition.cuh"

// As cuda.py packs it. The first pass reads ids, and the others read items.
template <typename Id, typename Word, bool FIRST>
struct Pass {
  using Source = opframe::conditional_t<FIRST, Id, Item<Word>>;
  const Source* source;
  Word* table;  // [block][digit], and then a row of totals
  int64_t n, groups, span, shift, bits;

  __device__ Item<Word> item(Source read, int64_t position) const {
    if constexpr (FIRST) return {Word(min(uint64_t(int64_t(read)), uint64_t(groups))), Word(position)};
    else return read;
  }
  __device__ int digit(Item<Word> item) const { return item.key >> int(shift) & (digits() - 1); }
  __device__ int digits() const { return 1 << int(bits); }
  __device__ int64_t begin() const { return blockIdx.x * span; }
  __device__ int64_t end() const { return min(begin() + span, n); }
};

template <typename Id, typename Word, bool FIRST>
__global__ void __launch_bounds__(MAX_BINS) count_digits(Pass<Id, Word, FIRST> pass) {
  using Source = typename Pass<Id, Word, FIRST>::Source;
  constexpr int N = 16 / sizeof(Source);
  __shared__ Word counts[MAX_BINS];
  counts[threadIdx.x] = 0;
  __syncthreads();  // the counts are clear
  const Source* span = pass.source + pass.begin();
  const int64_t length = pass.end() - pass.begin();
  const auto count = [&](Source read) { atomicAdd(counts + pass.digit(pass.item(read, 0)), Word(1)); };
  for_each_pack<N>(
      length, unaligned_head(span, length), 0, 1,
      [&](int64_t i) { return load_pack<N>(span + i, true); },
      [&](const opframe::Pack<Source, N>& pack, int64_t) {
#pragma unroll
        for (int j = 0; j < N; ++j) count(pack.v[j]);
      },
      [&](int64_t i) { count(span[i]); });
  __syncthreads();  // the span is counted
  if (threadIdx.x < pass.digits()) {
    pass.table[blockIdx.x * pass.digits() + threadIdx.x] = counts[threadIdx.x];
  }
}

// Block d turns the table's column d into its exclusive sum, with the total below it.
template <typename Word>
__global__ void __launch_bounds__(MAX_BINS) scan_columns(Word* table, int rows) {
  Word done = 0, sum;
  for (int row = threadIdx.x; row - int(threadIdx.x) < rows; row += blockDim.x) {
    const int cell = row * gridDim.x + blockIdx.x;
    const Word before = block_exclusive_sum(row < rows ? table[cell] : 0, sum);
    if (row < rows) table[cell] = done + before;
    done += sum;
  }
  if (threadIdx.x == 0) table[rows * gridDim.x + blockIdx.x] = done;
}

// Unless the table is `scanned`, each block adds up its columns for itself.
template <typename Id, typename Word, bool FIRST>
__global__ void __launch_bounds__(MAX_BINS, 2)
    move_items(Pass<Id, Word, FIRST> pass, bool scanned, Item<Word>* __restrict__ out) {
  constexpr int HELD = HELD_ITEMS<Word>, CHUNK = CHUNK_ITEMS<Word>;
  const int digits = pass.digits();
  Word cursor = 0, total = 0, all;
  if (threadIdx.x < digits && scanned) {
    cursor = pass.table[blockIdx.x * digits + threadIdx.x];
    total = pass.table[gridDim.x * digits + threadIdx.x];
  } else if (threadIdx.x < digits) {
#pragma unroll 16
    for (int row = 0; row < gridDim.x; ++row) {
      if (row == blockIdx.x) cursor = total;
      total += pass.table[row * digits + threadIdx.x];
    }
  }
  cursor += block_exclusive_sum(total, all);

  for (int64_t begin = pass.begin(); begin < pass.end(); begin += CHUNK) {
    const int length = min(pass.end() - begin, int64_t(CHUNK));
    const auto* chunk = pass.source + begin;
    Item<Word> held[HELD];
#pragma unroll
    for (int i = 0; i < HELD; ++i) {
      const int place = place_in_chunk<HELD>(i);
      held[i] = pass.item(chunk[min(place, length - 1)], begin + place);
    }
    prefetch_in_block(chunk + length, min(pass.end() - begin - length, int64_t(CHUNK)));
    partition_chunk(
        held, length, pass.bits, [&](Item<Word> item) { return pass.digit(item); },
        [&](int count) { return (cursor += count) - count; }, out);
  }
}
