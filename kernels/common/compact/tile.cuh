// The second launch of a compaction. Each warp takes a tile of the marks, and waits for no other.
// An element's rank is the number of marked elements before it. Every lane calls.
#pragma once

#include "marks.cuh"

struct Tile {
  const Marks& marks;
  const int lane = threadIdx.x % 32;
  int64_t begin;     // its first element
  int64_t rank = 0;  // of its first element
  int count = 0;     // of its marks
  uint32_t word = 0;    // this lane's
  int word_start = 0;   // the tile's marks before that word

  uint16_t* places;     // room for the list

  // Tiles go from last to first, as the cache still holds what the first launch read last.
  __device__ explicit Tile(const Marks& marks) : marks(marks), places(room<TILE_THREADS>()) {
    const int64_t block = gridDim.x - 1 - blockIdx.x;
    begin = (block * (TILE_THREADS / 32) + threadIdx.x / 32) * TILE;
    if (begin >= marks.n) return;
    word = marks.words[begin / 32 + lane];
    word_start = marks.word_starts[begin / 32 + lane];
    start_at(marks.span_starts[begin / SPAN]);
  }

  // For both launches in one, of MARK_THREADS, whose threads have just made their words. A block
  // waits for those before it, so all must fit on the GPU at once. Of `marks` it uses only the posts,
  // and it has no `for_each_length`.
  __device__ Tile(const Marks& marks, uint32_t word)
      : marks(marks), begin(opframe::thread_index() / 32 * TILE), word(word),
        places(room<MARK_THREADS>()) {
    int in_span, earlier = 0;
    word_start = block_exclusive_sum(__popc(word), in_span);
    volatile int64_t* posts = marks.span_starts;
    if (threadIdx.x == 0) posts[blockIdx.x] = seal_of(marks) | in_span;
    for (int span = threadIdx.x; span < blockIdx.x; span += MARK_THREADS) {
      int64_t post;
      do post = posts[span];
      while ((post & ~COUNT_BITS) != seal_of(marks));
      earlier += post & COUNT_BITS;
    }
    if (blockIdx.x) earlier = opframe::block_sum(earlier);
    if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) {
      marks.mailbox->write(earlier + in_span, marks.key);
    }
    start_at(earlier);
  }

  // Lists the marked elements, for `marked`.
  __device__ void list() const {
    int k = word_start;
    for (uint32_t left = word; left; left &= left - 1, ++k) {
      places[padded(k)] = 32 * lane + __ffs(left) - 1;
    }
    __syncwarp();  // the list is whole
  }

  // The position of the tile's kth mark, after `list`.
  __device__ int64_t marked(int k) const { return begin + places[padded(k)]; }

  // Calls use(rank, load(i)) for each marked i, after `list`. Lanes get adjacent ranks.
  template <class Load, class Use> __device__ void for_each_marked(Load load, Use use) const {
    using Loaded = decltype(load(0));
    constexpr int BATCH = in_flight<Loaded>(16, 8);
#pragma unroll 1
    for (int first = lane; first < count; first += 32 * BATCH) {
      Loaded loaded[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + 32 * b < count) loaded[b] = load(marked(first + 32 * b));
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + 32 * b < count) use(rank + first + 32 * b, loaded[b]);
      }
    }
  }

  // Calls use(rank, length) for each mark, after `list`: its distance to the next, or to the end.
  template <class Use> __device__ void for_each_length(Use use) const {
    if (!count) return;
    const int64_t next = next_marked();
    for (int k = lane; k < count; k += 32) {
      use(rank + k, (k + 1 < count ? marked(k + 1) : next) - marked(k));
    }
  }

  // Calls use(i, load(i, rank, is_marked)) for every element. Lanes get adjacent elements.
  template <class Load, class Use> __device__ void for_each_element(Load load, Use use) const {
    using Loaded = decltype(load(0, 0, false));
    constexpr int BATCH = in_flight<Loaded>(16, 8);
    const int size = max(min(marks.n - begin, int64_t(TILE)), int64_t(0));
#pragma unroll 1
    for (int first = 0; first < size; first += 32 * BATCH) {
      Loaded loaded[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        const int place = first + 32 * b + lane;
        const uint32_t bits = __shfl_sync(0xffffffffu, word, first / 32 + b);
        const int start = __shfl_sync(0xffffffffu, word_start, first / 32 + b);
        const int before = start + __popc(bits & ((1u << lane) - 1));
        if (place < size) loaded[b] = load(begin + place, rank + before, bits >> lane & 1);
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + 32 * b + lane < size) use(begin + (first + 32 * b + lane), loaded[b]);
      }
    }
  }

 private:
  // Until now, `word_start` counts from the start of the span.
  __device__ void start_at(int64_t span_start) {
    const int first = __shfl_sync(0xffffffffu, word_start, 0);
    rank = span_start + first;
    word_start -= first;
    count = __shfl_sync(0xffffffffu, word_start + __popc(word), 31);
  }

  // Lanes whose words are full would otherwise all write to two banks.
  __device__ static constexpr int padded(int k) { return k + (k >> 5) * 2; }

  template <int THREADS> __device__ static uint16_t* room() {
    __shared__ uint16_t of_warp[THREADS / 32][padded(TILE)];
    return of_warp[threadIdx.x / 32];
  }

  // The first marked element after the tile, or n. The lanes look 32 steps ahead, and the step
  // grows until they pass a mark and then shrinks.
  __device__ int64_t next_marked() const {
    if (rank + count == marks.total()) return marks.n;
    for (int64_t at = begin / 32 + 32, step = 1;;) {
      const int64_t probe = at + (lane + 1) * step;
      const bool past = probe * 32 >= marks.n || marks.before_word(probe) > rank + count;
      const uint32_t passed = __ballot_sync(0xffffffffu, past);
      at += (passed ? __ffs(passed) - 1 : 32) * step;
      if (passed && step == 1) return at * 32 + __ffs(marks.words[at]) - 1;
      step = passed ? step / 32 : step * 32;
    }
  }
};
