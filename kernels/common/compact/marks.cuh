// Scan and compact, in two launches. The first tests each element once and leaves a bit for it, with
// the bits' prefix sums. The second, whose outputs can then have their exact size, reads only those.
#pragma once

#include "../scan.cuh"

// A block of the first launch marks a span: a word of 32 bits for each thread. A warp of the second
// takes a tile: a word for each lane. cuda.py agrees.
constexpr int MARK_THREADS = 512, SPAN = 32 * MARK_THREADS;
constexpr int TILE_THREADS = 256, TILE = 32 * 32;

// As `new_marks` packs it. Bits past the last element are clear, up to the end of its span.
struct Marks {
  int64_t n;
  uint32_t* words;
  uint16_t* word_starts;  // the marks before each word, in its span
  int64_t* span_starts;   // the marks before each span, and then all of them
  int64_t key;            // no word of `span_starts` has its high bits beforehand
  opframe::Sealed* mailbox;  // for the total; may be null

  __device__ int64_t total() const { return span_starts[(n + SPAN - 1) / SPAN]; }
  __device__ bool has(int64_t i) const { return words[i >> 5] >> (i & 31) & 1; }
  __device__ int64_t before_word(int64_t word) const {
    return span_starts[uint64_t(word) / MARK_THREADS] + word_starts[word];
  }
  // How many of the elements before i are marked.
  __device__ int64_t before(int64_t i) const {
    return before_word(i >> 5) + __popc(words[i >> 5] & ((1u << (i & 31)) - 1));
  }
};

// A block posts its span's count under a seal, by which others know that it is there.
constexpr int64_t COUNT_BITS = 2 * SPAN - 1;
__device__ __forceinline__ int64_t seal_of(const Marks& marks) {
  return marks.key & ~COUNT_BITS | 1ull << 63;
}

// The last block turns the posts into sums. As no other waits, those always get room to run, in
// whatever order blocks start.
__device__ inline void sum_spans(const Marks& marks, int count) {
  constexpr int BATCH = 8;
  const int64_t seal = seal_of(marks);
  const int last = gridDim.x - 1;
  volatile int64_t* posts = marks.span_starts;
  if (blockIdx.x != last) {
    if (threadIdx.x == 0) posts[blockIdx.x] = seal | count;
    return;
  }
  int64_t earlier = 0;
  for (int first = threadIdx.x; first < last; first += BATCH * blockDim.x) {
    int counts[BATCH];
    for (bool posted = false; !posted;) {
      posted = true;
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        const int64_t post = first + b * blockDim.x < last ? posts[first + b * blockDim.x] : seal;
        posted &= (post & ~COUNT_BITS) == seal;
        counts[b] = post & COUNT_BITS;
      }
    }
#pragma unroll
    for (int b = 0; b < BATCH; earlier += counts[b++]) {
      if (first + b * blockDim.x < last) marks.span_starts[first + b * blockDim.x] = counts[b];
    }
  }
  if (last) earlier = opframe::block_sum(earlier);
  // The host has the total while the block is still scanning.
  if (threadIdx.x == 0) {
    if (marks.mailbox) marks.mailbox->write(earlier + count, marks.key);
    marks.span_starts[last] = earlier;
    marks.span_starts[last + 1] = earlier + count;
  }
  block_exclusive_scan(marks.span_starts, last, earlier);
}

// Ends a kernel of the first launch, each of whose threads has made N adjacent words of the span.
template <int N>
__device__ __forceinline__ void store_marks(const Marks& marks, opframe::Pack<uint32_t, N> words) {
  int own = 0, count;
  for (const uint32_t word : words.v) own += __popc(word);
  int before = block_exclusive_sum(own, count);
  opframe::Pack<uint16_t, N> starts;
  for (int k = 0; k < N; before += __popc(words.v[k++])) starts.v[k] = before;
  reinterpret_cast<decltype(words)*>(marks.words)[opframe::thread_index()] = words;
  reinterpret_cast<decltype(starts)*>(marks.word_starts)[opframe::thread_index()] = starts;
  sum_spans(marks, count);
}

// How many results of `load` a thread waits for at once, in so many registers, and at most `most`.
template <class Loaded> __device__ constexpr int in_flight(int registers, int most) {
  int fit = most;
  while (fit > 2 && fit * ((sizeof(Loaded) + 3) / 4) > registers) fit /= 2;
  return fit;
}

// This thread's word of the block's span. It marks each i for which test(load(i)) holds, and with
// `first_too` element 0 in any case.
template <int REGISTERS, class Load, class Test>
__device__ __forceinline__ uint32_t marked_word(const Marks& marks, Load load, Test test,
                                                bool first_too) {
  using Loaded = decltype(load(0));
  constexpr int BATCH = in_flight<Loaded>(REGISTERS, 16);
  __shared__ uint32_t words[MARK_THREADS];
  const int64_t begin = int64_t(blockIdx.x) * SPAN;
  const int size = min(marks.n - begin, int64_t(SPAN));
  // With `whole` a constant, no branch comes between the loads.
  const auto batch = [&](int first, bool whole) {
    Loaded loaded[BATCH];
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const int64_t i = begin + first + b * MARK_THREADS;
      loaded[b] = load(whole ? i : min(i, marks.n - 1));
    }
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const uint32_t word = __ballot_sync(0xffffffffu, test(loaded[b]));
      if (threadIdx.x % 32 == 0) words[first / 32 + b * (MARK_THREADS / 32)] = word;
    }
  };
  int done = 0;
#pragma unroll 1
  for (; done + BATCH * MARK_THREADS <= size; done += BATCH * MARK_THREADS) {
    batch(done + threadIdx.x, true);
  }
  if (done < size) batch(done + threadIdx.x, false);
  __syncthreads();  // the words are made
  const int left = size - 32 * int(threadIdx.x);
  const uint32_t word = left <= 0 ? 0 : words[threadIdx.x] & ~0u >> max(32 - left, 0);
  return word | (first_too && opframe::thread_index() == 0);
}

// The whole of a kernel of the first launch.
template <class Load, class Test>
__device__ __forceinline__ void mark(const Marks& marks, Load load, Test test,
                                     bool first_too = false) {
  store_marks<1>(marks, {marked_word<16>(marks, load, test, first_too)});
}
