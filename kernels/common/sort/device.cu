// The device layer of the radix sort: a pass for each digit, lowest first. Each block counts the
// digits of one span of a row, and in a later launch moves that span to where the counts of all the
// row's spans say. No block waits for another, and no step's cost depends on how the keys are spread.
#include "../prefetch.cuh"
#include "../stream.cuh"
#include "block.cuh"
#include "sources.cuh"

// As cuda.py packs it. Each row has `spans` blocks, one after another.
template <typename Word>
struct Pass {
  Word* tables;  // for each row [span][digit], and then the totals of the digits
  int64_t length, span;
  uint32_t spans;
  int shift, bits;

  template <typename I>
  __device__ int digit(I item) const { return int(item.key >> shift) & (digits() - 1); }
  __device__ int digits() const { return 1 << bits; }
  __device__ int64_t row() const { return blockIdx.x / spans; }
  __device__ int own_span() const { return blockIdx.x % spans; }
  __device__ int64_t begin() const { return own_span() * span; }
  __device__ int size() const { return min(span, length - begin()); }
  // The thread's own digit in a line of the row's table.
  __device__ Word& cell(int line) const {
    return (tables + (row() * (spans + 1) << bits))[(line << bits) + threadIdx.x];
  }
};

// Starts to read the first `length` elements of a chunk, held as `place_in_chunk` says.
template <typename Element, int HELD>
__device__ __forceinline__ void read_chunk(const Element* chunk, int length, Element (&read)[HELD]) {
  const int first = place_in_chunk<HELD>(0);
#pragma unroll
  for (int i = 0; i < HELD; ++i) read[i] = 32 * i < length - first ? (chunk + first)[32 * i] : Element{};
}

// Makes the items of a chunk that was read at row[begin].
template <typename From, typename I, int HELD>
__device__ __forceinline__ void make_items(const From& source, const typename From::Element* row,
                                           int64_t begin, int length,
                                           const typename From::Element (&read)[HELD], I (&held)[HELD]) {
#pragma unroll
  for (int i = 0; i < HELD; ++i) held[i] = source.item(read[i], begin + place_in_chunk<HELD>(0) + 32 * i);
  source.check(held, row, begin + length);
}

template <typename Word, bool POSITIONS, int HOLDS, typename Bits>
__global__ void __launch_bounds__(MAX_BINS)
    count_digits(Source<Word, POSITIONS, HOLDS, Bits> source, Pass<Word> pass) {
  using Element = typename decltype(source)::Element;
  constexpr int N = 16 / sizeof(Element);
  __shared__ uint32_t counts[MAX_BINS];
  counts[threadIdx.x] = 0;
  __syncthreads();  // the counts are clear
  const Element* span = source.elements + pass.row() * pass.length + pass.begin();
  const auto count = [&](Element read) { atomicAdd(counts + pass.digit(source.item(read, 0)), 1u); };
  for_each_pack<N>(
      pass.size(), unaligned_head(span, pass.size()), 0, 1,
      [&](int64_t i) { return load_pack<N>(span + i, true); },
      [&](const opframe::Pack<Element, N>& pack, int64_t) {
#pragma unroll
        for (int j = 0; j < N; ++j) count(pack.v[j]);
      },
      [&](int64_t i) { count(span[i]); });
  __syncthreads();  // the span is counted
  if (threadIdx.x < pass.digits()) pass.cell(pass.own_span()) = counts[threadIdx.x];
}

// Block (d, r) turns column d of row r's table into its exclusive sum, with the total below it.
template <typename Word>
__global__ void __launch_bounds__(MAX_BINS) scan_columns(Word* tables, int spans) {
  Word* column = tables + int64_t(blockIdx.y) * (spans + 1) * gridDim.x + blockIdx.x;
  Word done = 0, sum;
  for (int line = threadIdx.x; line - int(threadIdx.x) < spans; line += blockDim.x) {
    const Word count = line < spans ? column[line * gridDim.x] : 0;
    const Word before = opframe::block_exclusive_sum(count, sum);
    if (line < spans) column[line * gridDim.x] = done + before;
    done += sum;
  }
  if (threadIdx.x == 0) column[spans * gridDim.x] = done;
}

// Unless the tables are `scanned`, each block adds up its row's columns for itself.
template <typename Word, bool POSITIONS, int HOLDS, typename Bits>
__global__ void __launch_bounds__(MAX_BINS, 2)
    move_items(Source<Word, POSITIONS, HOLDS, Bits> source, Pass<Word> pass, bool scanned,
               ItemOf<Word, POSITIONS>* __restrict__ out) {
  using I = ItemOf<Word, POSITIONS>;
  constexpr int CHUNK = CHUNK_ITEMS<I>;
  Word cursor = 0, total = 0, all;
  if (threadIdx.x < pass.digits() && scanned) {
    cursor = pass.cell(pass.own_span());
    total = pass.cell(pass.spans);
  } else if (threadIdx.x < pass.digits()) {
#pragma unroll 16
    for (int line = 0; line < pass.spans; ++line) {
      if (line == pass.own_span()) cursor = total;
      total += pass.cell(line);
    }
  }
  cursor += opframe::block_exclusive_sum(total, all);

  const auto* row = source.elements + pass.row() * pass.length;
  out += pass.row() * pass.length;
  asm("" : "+l"(out));  // or the compiler adds the row again for every item
  int64_t begin = pass.begin();
  int left = pass.size();
  typename decltype(source)::Element read[HELD_ITEMS<I>];
  read_chunk(row + begin, left, read);
  while (left > 0) {
    const int length = min(left, CHUNK);
    I held[HELD_ITEMS<I>];
    make_items(source, row, begin, length, read, held);
    left -= length, begin += length;
    prefetch_in_block(row + begin, min(left, CHUNK));
    partition_chunk(
        held, length, [&](I item) { return pass.digit(item); },
        [&](int count) { return (cursor += count) - count; },
        [&] { read_chunk(row + begin, left, read); }, out);
  }
}

// All the passes at once, where a row is one chunk. `out` may be the source.
template <typename Word, bool POSITIONS, int HOLDS, typename Bits>
__global__ void __launch_bounds__(MAX_BINS, 2)
    sort_short_rows(Source<Word, POSITIONS, HOLDS, Bits> source, int length, int low, int high,
                    ItemOf<Word, POSITIONS>* out) {
  using I = ItemOf<Word, POSITIONS>;
  const int64_t first = int64_t(blockIdx.x) * length;
  I held[HELD_ITEMS<I>];
  typename decltype(source)::Element read[HELD_ITEMS<I>];
  read_chunk(source.elements + first, length, read);
  make_items(source, source.elements + first, 0, length, read, held);
  sort_chunk(held, length, low, high);
#pragma unroll
  for (int i = 0; i < HELD_ITEMS<I>; ++i) {
    const int place = place_in_chunk<HELD_ITEMS<I>>(i);
    if (place < length) out[first + place] = held[i];
  }
}
