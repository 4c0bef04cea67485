// The device layer of the radix sort. One launch counts every digit of the keys. Then each pass, lowest
// digit first, is one launch with a block for each chunk, which learns from the chunks before it where
// its items go. No step's cost depends on how the keys are spread.
#include "../prefetch.cuh"
#include "block.cuh"
#include "sources.cuh"

constexpr int MAX_PASSES = 8;

// As cuda.py packs it. The arrays start as zeros. `Count` holds a row's length and a chunk's more.
template <typename Count>
struct Sorting {
  uint32_t* tickets;  // [pass]
  Count* totals;      // [row][pass][digit]
  Count* posts;       // [pass % 2][row][chunk][digit]
  int64_t length;
  uint32_t chunks;  // of a row
  int passes, line;  // `line` has room for any pass's digits
  uint8_t ends[MAX_PASSES + 1];  // pass p sorts by the bits [ends[p], ends[p + 1])
};

struct Digit {
  int shift, mask;

  __device__ Digit(int low, int high) : shift(low), mask((1 << (high - low)) - 1) {}
  template <typename I> __device__ int operator()(I item) const { return int(item.key >> shift) & mask; }
};

// Starts to read the first `length` elements of a chunk, held as `place_in_chunk` says.
template <typename Element, int HELD>
__device__ __forceinline__ void read_chunk(const Element* chunk, int length, Element (&read)[HELD]) {
  const int first = place_in_chunk<HELD>(0);
#pragma unroll
  for (int i = 0; i < HELD; ++i) read[i] = 32 * i < length - first ? (chunk + first)[32 * i] : Element{};
}

// Makes the items of a chunk that starts at `begin` in its row.
template <typename From, typename I, int HELD>
__device__ __forceinline__ void make_items(const From& source, int64_t begin,
                                           const typename From::Element (&read)[HELD], I (&held)[HELD]) {
#pragma unroll
  for (int i = 0; i < HELD; ++i) held[i] = source.item(read[i], begin + place_in_chunk<HELD>(0) + 32 * i);
}

// Each row has `shares` blocks, one after another.
template <typename Word, bool POSITIONS, int HOLDS, typename Bits, typename Count>
__global__ void __launch_bounds__(MAX_BINS, 2)
    count_digits(Source<Word, POSITIONS, HOLDS, Bits> source, const __grid_constant__ Sorting<Count> sorting,
                 uint32_t shares) {
  using I = ItemOf<Word, POSITIONS>;
  constexpr int HELD = HELD_ITEMS<I>, CHUNK = CHUNK_ITEMS<I>;
  __shared__ uint32_t counts[MAX_PASSES][MAX_BINS];
  const int64_t row = blockIdx.x / shares;
  int64_t begin = int64_t(blockIdx.x % shares) * CHUNK;
  typename decltype(source)::Element read[HELD];
  const auto length = [&] { return int(max(min(sorting.length - begin, int64_t(CHUNK)), int64_t(0))); };
  read_chunk(source.elements + row * sorting.length + begin, length(), read);
  for (int pass = 0; pass < sorting.passes; ++pass) counts[pass][threadIdx.x] = 0;
  __syncthreads();  // the counts are clear
  while (begin < sorting.length) {
    BareKey<Word> held[HELD];
#pragma unroll
    for (int i = 0; i < HELD; ++i) held[i].key = source.item(read[i], 0).key;
    const int left = length() - place_in_chunk<HELD>(0);
    source.check(read, left);
    begin += int64_t(shares) * CHUNK;
    read_chunk(source.elements + row * sorting.length + begin, length(), read);
#pragma unroll 1
    for (int pass = 0; pass < sorting.passes; ++pass) {
      const Digit digit(sorting.ends[pass], sorting.ends[pass + 1]);
      const auto count = [&](int known_left) {
#pragma unroll
        for (int i = 0; i < HELD; ++i) {
          if (32 * i < known_left) atomicAdd(counts[pass] + digit(held[i]), 1u);
        }
      };
      if (left > 32 * (HELD - 1)) count(32 * HELD);
      else count(left);
    }
  }
  __syncthreads();  // the share is counted
  for (int pass = 0; pass < sorting.passes; ++pass) {
    Count* total = sorting.totals + (row * sorting.passes + pass) * sorting.line + threadIdx.x;
    if (const Count count = counts[pass][threadIdx.x]) atomicAdd(total, count);
  }
}

// For each digit, a chunk posts OWN + its count as soon as it can, and later END + where its items end.
constexpr uint32_t OWN = 1, END = CHUNK_BYTES;

// Where the items of the `chunks` before a post end. It adds up their counts, as far back as one that
// knows its end. The first always does.
template <typename Count>
__device__ __forceinline__ Count end_of_earlier(const volatile Count* post, int chunks, int line) {
  constexpr int AT_ONCE = 8;
  Count sum = 0;
  for (int back = 1;;) {
    Count seen[AT_ONCE];
#pragma unroll
    for (int k = 0; k < AT_ONCE; ++k) seen[k] = post[-int64_t(min(back + k, chunks) * line)];
#pragma unroll
    for (int k = 0; k < AT_ONCE; ++k) {
      if (seen[k] >= END) return sum + (seen[k] - END);
      if (!seen[k]) break;
      sum += seen[k] - OWN, ++back;
    }
  }
}

// Blocks take their chunks by ticket, so those that a block waits for have started. About `resident`
// run at once.
template <typename Word, bool POSITIONS, int HOLDS, typename Bits, typename Count>
__global__ void __launch_bounds__(MAX_BINS, 2)
    move_items(Source<Word, POSITIONS, HOLDS, Bits> source, const __grid_constant__ Sorting<Count> sorting,
               int pass, int resident, ItemOf<Word, POSITIONS>* __restrict__ out) {
  using I = ItemOf<Word, POSITIONS>;
  constexpr int CHUNK = CHUNK_ITEMS<I>;
  source.settle();
  __shared__ uint32_t drawn;
  if (threadIdx.x == 0) drawn = atomicAdd(sorting.tickets + pass, 1u);
  __syncthreads();  // the ticket is drawn
  const uint32_t ticket = drawn, row = ticket / sorting.chunks, chunk = ticket - row * sorting.chunks;
  const auto* elements = source.elements + row * sorting.length;
  const int64_t begin = int64_t(chunk) * CHUNK, ahead = begin + int64_t(resident) * CHUNK;
  const int length = min(sorting.length - begin, int64_t(CHUNK));
  typename decltype(source)::Element read[HELD_ITEMS<I>];
  read_chunk(elements + begin, length, read);
  if (ahead + CHUNK <= sorting.length) prefetch_in_block(elements + ahead, CHUNK);

  const bool has_bin = threadIdx.x < sorting.line;
  const auto post_of = [&](int of_pass) {
    return sorting.posts + (int64_t(of_pass % 2) * gridDim.x + ticket) * sorting.line + threadIdx.x;
  };
  if (has_bin) *post_of(pass + 1) = 0;
  volatile Count* post = post_of(pass);
  Count start = 0, all;
  if (chunk == 0) {
    const Count* totals = sorting.totals + (int64_t(row) * sorting.passes + pass) * sorting.line;
    start = opframe::block_exclusive_sum(has_bin ? totals[threadIdx.x] : 0, all);
  }
  I held[HELD_ITEMS<I>];
  make_items(source, begin, read, held);
  out += row * sorting.length;
  asm("" : "+l"(out));  // or the compiler adds the row again for every item
  // Keys alone have no order to keep until the first pass has given them one.
  partition_chunk<POSITIONS || HOLDS == ITEMS>(
      held, length, Digit(sorting.ends[pass], sorting.ends[pass + 1]),
      [&](int count) {
        if (has_bin) *post = count + (chunk ? OWN : END + start);
      },
      [&](int count) {
        if (has_bin && chunk) {
          start = end_of_earlier(post, chunk, sorting.line);
          *post = END + start + count;
        }
        return start;
      },
      out);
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
  if constexpr (HOLDS == IDS) {  // Those are one row.
    source.check(read, length - place_in_chunk<HELD_ITEMS<I>>(0));
    __syncthreads();  // every id is checked
    source.settle();
  }
  make_items(source, 0, read, held);
  sort_chunk(held, length, low, high);
#pragma unroll
  for (int i = 0; i < HELD_ITEMS<I>; ++i) {
    const int place = place_in_chunk<HELD_ITEMS<I>>(i);
    if (place < length) out[first + place] = held[i];
  }
}
