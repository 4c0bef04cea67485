// The best k of a row, for k that fit in shared memory. A team selects them, or a few more, and
// sorts those. A long row is first summed up by the best element of each chunk, and that summary
// likewise: the best k elements lie in the best k chunks, so the team reads only those.
#include "best.cuh"
#include "held.cuh"
#include "sort.cuh"

constexpr int MAX_LEVELS = 8, SUMMARY_THREADS = 256, SUMMARY_QUADS = 4;  // as in top_k_in_teams.py

// As top_k_in_teams.py packs it. Level 0 is the input, and each other sums up the one before, by
// chunks of 2^chunk_bits quads.
template <class T> struct Levels {
  int top, chunk_bits, inner;  // An input with an `inner` over 1 has no summaries.
  struct {
    const T* values;
    int64_t length;
  } levels[MAX_LEVELS];

  __device__ Row<T> row(int level, int number) const {
    return row_of(levels[level].values, number, levels[level].length, inner);
  }
};

// Each warp takes one of a row's `tiles`, and neighbouring lanes share a chunk.
template <class T>
__global__ void __launch_bounds__(SUMMARY_THREADS)
    summarize(const T* __restrict__ x, int rows, int length, uint64_t flip, uint32_t tiles,
              int chunk_bits, T* __restrict__ summary, int chunks) {
  const uint32_t warp = blockIdx.x * (SUMMARY_THREADS / 32) + threadIdx.x / 32;
  const int64_t number = warp / tiles;
  if (number >= rows) return;
  const Order<T> order(flip);
  const int first = warp % tiles * 32 * SUMMARY_QUADS + threadIdx.x % 32;
  Quad<Key<T>> keys[SUMMARY_QUADS];
  Row<T>{x + number * length, length}.read(order, [&](int u) { return first + 32 * u; }, keys);
  Key<T> best[SUMMARY_QUADS];
#pragma unroll
  for (int u = 0; u < SUMMARY_QUADS; ++u) {
    best[u] = min(min(keys[u].v[0], keys[u].v[1]), min(keys[u].v[2], keys[u].v[3]));
  }
  for (int distance = 1; distance < 1 << chunk_bits; distance *= 2) {
#pragma unroll
    for (int u = 0; u < SUMMARY_QUADS; ++u) {
      best[u] = min(best[u], __shfl_xor_sync(0xffffffffu, best[u], distance));
    }
  }
  if (first & ((1 << chunk_bits) - 1)) return;
#pragma unroll
  for (int u = 0; u < SUMMARY_QUADS; ++u) {
    const int chunk = (first + 32 * u) >> chunk_bits;
    if (chunk < chunks) summary[number * chunks + chunk] = order.value(best[u]);
  }
}

// A team keeps up to `room` items. After its keys, of which it has room for `max_quads`, its shared
// memory has those items, their count, and the chunks that it chose at the level above.
template <class T, int LANES>
__global__ void __launch_bounds__(Team<LANES>::MAX_THREADS)
    top_k_in_teams(Levels<T> levels, int rows, int room, int max_quads, int team_bytes,
                   Best<T> best) {
  using Team = ::Team<LANES>;
  using K = Key<T>;
  const int number = Team::row(rows);
  const Order<T> order = best.order();
  Held<K, LANES> held(team_bytes, order.last);
  Item<K>* items = reinterpret_cast<Item<K>*>(held.keys + max_quads);
  int* count = reinterpret_cast<int*>(items + room);
  int* chunks = count + 1;
  const auto fits = [&](const auto& window) { return window.below + window.inside <= room; };
  const uint32_t rank = best.k - 1;

  K least, bound = order.last;  // at least k keys are no greater
  int quads = levels.row(levels.top, number).quads();
  for (int level = levels.top;; --level) {
    const Row<T> row = levels.row(level, number);
    const auto quad_at = [&](int q) {
      if (level == levels.top) return q;
      const int bits = levels.chunk_bits;
      return chunks[min(q, quads - 1) >> bits] << bits | (q & ((1 << bits) - 1));
    };
    // That of a slot outside the row is its length or more.
    const auto position = [&](uint32_t slot) {
      return uint32_t(quad_at(slot / QUAD) * QUAD - row.lead()) + slot % QUAD;
    };
    if (Team::member() == 0) *count = 0;
    held.load(row, order, quads, quad_at);
    // If the team has k members, the worst of their best keys is such a bound too.
    auto window = held.range(min(bound, rank < Team::size() ? held.least : held.greatest));
    least = window.low;
    window = held.select(window, rank, fits);
    bound = min(window.high, order.last);

    // Where too many keys tie for the last place, select goes on among their positions.
    const bool tied = !fits(window);
    Window<uint32_t, uint32_t> positions{0, uint32_t(row.length - 1), window.below, window.inside};
    while (Team::any(tied && !fits(positions))) {
      held.narrow(positions, rank,
                  [&](K key, uint32_t slot) { return key == bound ? position(slot) : ~0u; });
    }
    const uint32_t final_position = min(tied ? positions.high : ~0u, uint32_t(row.length - 1));
    held.each_up_to(bound, [&](K key, uint32_t slot) {
      const uint32_t at = position(slot);
      if (key < bound || at <= final_position) items[atomicAdd(count, 1)] = {key, at};
    });
    Team::sync();
    if (level == 0) break;
    quads = *count << levels.chunk_bits;
    for (int i = Team::member(); i < *count; i += Team::size()) chunks[i] = items[i].position;
    Team::sync();
  }

  const int64_t start = best.start(number);
  const Row<T> row = levels.row(0, number);
  in_order(held, items, *count, least, bound, [&](int place, Item<K> item) {
    if (place <= rank) best.write(start, place, item.key, item.position, row.at(item.position));
  });
}
