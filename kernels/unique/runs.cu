// From sorted items to the outputs: each run of equal keys is a group.
#include "../common/compact/tile.cuh"
#include "../common/sort/scatter.cuh"
#include "outputs.cuh"

// With `parted`, each item that has the key `nan` is a run of its own.
template <typename Word, bool POSITIONS>
__global__ void __launch_bounds__(MARK_THREADS)
    mark_runs(Marks marks, const ItemOf<Word, POSITIONS>* __restrict__ items, bool parted, Word nan) {
  struct Pair {
    Word before, key;
  };
  mark(
      marks, [=](int64_t i) { return Pair{items[i - (i > 0)].key, items[i].key}; },
      [=](Pair pair) { return pair.before != pair.key || (parted && pair.key == nan); }, true);
}

// The items' keys are less `base`. Given positions, `x` has what a key has lost.
template <typename Bits, typename Word, bool POSITIONS>
__global__ void __launch_bounds__(TILE_THREADS)
    write_runs(Marks marks, const ItemOf<Word, POSITIONS>* __restrict__ items, uint64_t base,
               const Bits* __restrict__ x, Outputs<Bits> out) {
  const Tile tile(marks);
  tile.list();
  tile.for_each_marked([=](int64_t i) { return items[i]; },
                       [&](int64_t rank, ItemOf<Word, POSITIONS> item) {
                         if constexpr (POSITIONS) out.set_first(rank, base + item.key, x, item.position);
                         else out.set_value(rank, base + item.key);
                       });
  if (out.counts) tile.for_each_length([&](int64_t rank, int64_t length) { out.counts.set(rank, length); });
  if constexpr (POSITIONS) {
    if (!out.inverse) return;
    tile.for_each_element(
        [=](int64_t i, int64_t before, bool starts) {
          return Item<Word>{Word(before + starts - 1), items[i].position};
        },
        [&](int64_t, Item<Word> ranked) { out.inverse.set(ranked.position, ranked.key); });
  }
}

// The inverse in two steps, as in scatter.cuh. A block takes a chunk of the items.
template <typename Word, typename Place>
__global__ void __launch_bounds__(MAX_BINS, 2)
    stage_ranks(Marks marks, const Item<Word>* __restrict__ items, int window_bits, Place* filled,
                Item<Place>* __restrict__ staged) {
  constexpr int HELD = HELD_ITEMS<Item<Place>>, CHUNK = CHUNK_ITEMS<Item<Place>>;
  const int64_t begin = int64_t(blockIdx.x) * CHUNK;
  const int length = min(marks.n - begin, int64_t(CHUNK));
  Item<Place> held[HELD];
#pragma unroll
  for (int k = 0; k < HELD; ++k) {
    const int64_t i = begin + min(place_in_chunk<HELD>(k), length - 1);
    held[k] = {Place(marks.before(i) + marks.has(i) - 1), Place(items[i].position)};
  }
  stage_chunk(held, length, window_bits, filled, staged);
}

template <typename Place>
__global__ void write_ranks(const Item<Place>* __restrict__ staged, int64_t n, Indices inverse) {
  const int64_t i = opframe::thread_index();
  if (i < n) inverse.set(staged[i].position, staged[i].key);
}
