// From sorted items to the outputs: each run of equal keys is a group.
#include "../common/compact/tile.cuh"
#include "../common/sort/items.cuh"
#include "outputs.cuh"

template <typename Word, bool POSITIONS>
__global__ void __launch_bounds__(MARK_THREADS)
    mark_runs(Marks marks, const ItemOf<Word, POSITIONS>* __restrict__ items) {
  struct Pair {
    Word before, key;
  };
  mark(
      marks, [=](int64_t i) { return Pair{items[i - (i > 0)].key, items[i].key}; },
      [](Pair pair) { return pair.before != pair.key; }, true);
}

// The items' keys are less `base`.
template <typename Bits, typename Word, bool POSITIONS>
__global__ void __launch_bounds__(TILE_THREADS)
    write_runs(Marks marks, const ItemOf<Word, POSITIONS>* __restrict__ items, uint64_t base,
               Outputs<Bits> out) {
  const Tile tile(marks);
  tile.list();
  tile.for_each_marked([=](int64_t i) { return items[i]; },
                       [&](int64_t rank, ItemOf<Word, POSITIONS> item) {
                         out.set_value(rank, base + item.key);
                         if constexpr (POSITIONS) {
                           if (out.firsts) out.firsts.set(rank, item.position);
                         }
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
