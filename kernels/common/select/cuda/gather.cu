// The best k of a row, for any k, given the value in the last place. Each block counts the keys of
// one span that are better than it and that equal it. In a later launch it copies out the better
// ones, and the equal ones that are early enough, in the order of their positions.
#include <opframe/block.cuh>

#include "../../sort/items.cuh"
#include "best.cuh"

constexpr int THREADS = 256, OWN_QUADS = 2, TILE = THREADS * OWN_QUADS * QUAD;  // as in gather.py

struct Tally {
  uint64_t better, equal;
};

// As gather.py packs it. Each row has `spans` blocks, and each block `tiles` tiles.
template <class T> struct Spans {
  const T* x;
  const T* bounds;
  Tally* tallies;
  int64_t length;
  uint64_t flip;
  uint32_t spans, tiles;

  __device__ int64_t row() const { return blockIdx.x / spans; }

  // For each tile of the block's span, calls visit(keys, position of the first, marks of the
  // better ones, marks of the equal ones) with a thread's adjacent elements.
  template <class Visit> __device__ __forceinline__ void each_tile(Visit visit) const {
    const Row<T, int64_t> values{x + row() * length, length};
    const Order<T> order(flip);
    const Key<T> bound = order.key(bounds[row()]);
    int64_t tile = int64_t(blockIdx.x % spans) * tiles * TILE;
    const int64_t end = min(tile + int64_t(tiles) * TILE, length + values.lead());
    for (; tile < end; tile += TILE) {
      const int64_t quad = tile / QUAD + threadIdx.x * OWN_QUADS,
                    first = quad * QUAD - values.lead();
      Quad<Key<T>> keys[OWN_QUADS];
      values.read(order, [&](int u) { return quad + u; }, keys);
      uint32_t better = 0, equal = 0;
#pragma unroll
      for (int j = 0; j < OWN_QUADS * QUAD; ++j) {
        better |= uint32_t(keys[j / QUAD].v[j % QUAD] < bound) << j;
        equal |= uint32_t(keys[j / QUAD].v[j % QUAD] == bound) << j;
      }
      // Slots after the row may equal the bound too, but come too late to be taken.
      if (first < 0) equal &= ~0u << -first;
      visit(keys, first, better, equal);
    }
  }
};

template <class T> __global__ void __launch_bounds__(THREADS) tally_spans(Spans<T> spans) {
  uint32_t better = 0, equal = 0;
  spans.each_tile([&](const auto&, int64_t, uint32_t better_marks, uint32_t equal_marks) {
    better += __popc(better_marks), equal += __popc(equal_marks);
  });
  better = opframe::block_sum(better), equal = opframe::block_sum(equal);
  if (threadIdx.x == 0) spans.tallies[blockIdx.x] = {better, equal};
}

template <class T, class Word>
__global__ void __launch_bounds__(THREADS)
    gather_spans(Spans<T> spans, int64_t k, Item<Word>* items) {
  __shared__ Item<Word> taken[TILE];
  uint64_t all_better = 0, better = 0, equal = 0;
  for (uint32_t span = threadIdx.x; span < spans.spans; span += THREADS) {
    const Tally tally = spans.tallies[spans.row() * spans.spans + span];
    all_better += tally.better;
    if (span < blockIdx.x % spans.spans) better += tally.better, equal += tally.equal;
  }
  uint64_t ties_left = k - opframe::block_sum(all_better);
  equal = min(opframe::block_sum(equal), ties_left);
  items += spans.row() * k + opframe::block_sum(better) + equal;
  ties_left -= equal;

  spans.each_tile(
      [&](const auto& keys, int64_t first, uint32_t better_marks, uint32_t equal_marks) {
        const uint32_t ties = min(ties_left, uint64_t(TILE));
        // One sum serves both counts, each in a half of the word.
        uint32_t total;
        const uint32_t before = opframe::block_exclusive_sum<uint32_t>(
            __popc(better_marks) | __popc(equal_marks) << 16, total);
        uint32_t tie = before >> 16, at = (before & 0xffff) + min(tie, ties);
#pragma unroll
        for (int j = 0; j < OWN_QUADS * QUAD; ++j) {
          if ((better_marks >> j & 1) || ((equal_marks >> j & 1) && tie++ < ties)) {
            taken[at++] = {keys[j / QUAD].v[j % QUAD], Word(first + j)};
          }
        }
        __syncthreads();  // the tile's items are together
        const uint32_t tied = min(total >> 16, ties), count = (total & 0xffff) + tied;
        for (int i = threadIdx.x; i < count; i += THREADS) items[i] = taken[i];
        items += count, ties_left -= tied;
      });
}

// `items` may lie in the memory of the indices, if each is where its own index goes.
template <class T, class Word>
__global__ void write_items(const T* __restrict__ x, int64_t length, const Item<Word>* items,
                            uint32_t blocks_per_row, Best<T> best) {
  const int64_t row = blockIdx.x / blocks_per_row, start = best.start(row);
  const int64_t step = int64_t(blocks_per_row) * blockDim.x;
  for (int64_t rank = blockIdx.x % blocks_per_row * blockDim.x + threadIdx.x; rank < best.k;
       rank += step) {
    const Item<Word> item = items[row * best.k + rank];
    best.write(start, rank, item.key, item.position, x + row * length + item.position);
  }
}
