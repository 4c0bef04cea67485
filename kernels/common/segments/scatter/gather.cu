// Reduce rows in the order of their sorted ids, fetching each from where it lies. A thread walks a
// span of the items with a batch of rows in flight, and ../tile.cuh joins the threads.
#include "../../prefetch.cuh"
#include "../../sort/items.cuh"
#include "../tile.cuh"
#include "copy_unnamed.cuh"

// values is (outer, length, width), and base and out are (outer, slots, width). All slabs have the
// same items, so they count as columns: outer * width of them. A sum starts at its row of `base`,
// which may be `out`, or at zero if that is null. Blocks past the `gatherers`, if there are any, copy
// the slots with no rows from `base`.
template <typename T, typename Word, int POOL, int V>
__global__ void __launch_bounds__(THREADS, V == 8 ? 2 : 3) gather_segments(
    const T* __restrict__ values, const Item<Word>* __restrict__ items, const T* base,
    Widened<T> alpha, int64_t length, int64_t slots, int64_t width, int64_t columns,
    uint32_t gatherers, uint32_t tiles, uint32_t together, int span, T* out, Widened<T>* carry_values,
    int64_t* carry_keys, int64_t* carry_counts) {
  using Sum = Partial<Widened<T>, POOL, V>;
  using Row = opframe::Pack<T, V>;
  constexpr int BATCH = sizeof(Row) > 4 ? 4 : 8, PER_UNIT = sizeof(Unit) / sizeof(T);
  if (POOL == SUM && blockIdx.x >= gatherers) {
    return copy_unnamed(reinterpret_cast<const Unit*>(base), items, reinterpret_cast<Unit*>(out), length,
                        slots * columns / PER_UNIT, slots, width / PER_UNIT, blockIdx.x - gatherers);
  }

  // Blocks go through one slab, `together` side by side, before the next: the cache then holds it.
  const int64_t tile = blockIdx.x / together % tiles;
  const int64_t group = blockIdx.x / together / tiles * together + blockIdx.x % together;
  const int64_t column = (group * blockDim.x + threadIdx.x) * V;
  const int64_t first = (tile * blockDim.y + threadIdx.y) * span;
  const int own = max(min(length - first, int64_t(span)), int64_t(0));
  // A thread with no column has no slot to write, and reads the first column.
  const Word own_slots = column < columns ? slots : 0;
  const int64_t read = column < columns ? column : 0, slab = width < columns ? read / width : 0;
  const T* source = values + slab * width * (length - 1) + read;
  const int64_t target = slab * width * (slots - 1) + read;
  const auto write = [&](const Sum& sum, int64_t key) {
    if (key < own_slots) sum.store(out + target + key * width);
  };

  // Places past the end repeat the last item, and add nothing to its segment.
  const Item<Word>* own_items = items + min(first, length - 1);
  const int last = max(own - 1, 0);
  Item<Word> ahead[BATCH];
#pragma unroll
  for (int i = 0; i < BATCH; ++i) ahead[i] = own_items[min(i, last)];
  const Word head_key = ahead[0].key;
  Word key = head_key, earlier = !own ? key : first ? own_items[-1].key : ~key;

  __shared__ Sum heads[THREADS];  // Registers are for the rows in flight.
  Sum &head = heads[threadIdx.y * blockDim.x + threadIdx.x], tail;
  tail.clear();
  Item<Word> later = own_items[min(BATCH + int(threadIdx.x % BATCH), last)];
  for (int done = 0; done < own; done += BATCH) {
    // Too few threads of 8 columns fit to keep the memory busy, so they also ask for the next batch.
    // Neighbours share what the cache fetches at once, and each takes another of its rows.
    if constexpr (V == 8) {
      prefetch_to_l2(source + later.position * width);
      if (base && later.key != earlier && later.key < own_slots) prefetch_to_l2(base + target + later.key * width);
      later = own_items[min(done + 2 * BATCH + int(threadIdx.x % BATCH), last)];
    }
    Row rows[BATCH], bases[BATCH];
    Word keys[BATCH];
    bool starts[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      keys[i] = ahead[i].key, starts[i] = keys[i] != earlier, earlier = keys[i];
      rows[i] = *reinterpret_cast<const Row*>(source + ahead[i].position * width);
      bases[i] = Row{};
      if (POOL == SUM && base && starts[i] && keys[i] < own_slots) {
        bases[i] = *reinterpret_cast<const Row*>(base + target + keys[i] * width);
      }
    }
#pragma unroll
    for (int i = 0; i < BATCH; ++i) ahead[i] = own_items[min(done + BATCH + i, last)];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      if (starts[i]) {
        if (key == head_key) head = tail;
        else write(tail, key);
        key = keys[i], tail.clear();
        for (int k = 0; POOL <= MEAN && k < V; ++k) tail.v[k] = widen(bases[i].v[k]);
      }
      if (done + i >= own) continue;
      for (int k = 0; k < V; ++k) tail.add(k, widen(rows[i].v[k]), alpha);
      if (POOL == MEAN) ++tail.count;
    }
  }
  const Carries<Widened<T>> carries{carry_values, carry_keys, carry_counts, columns};
  join_threads(head, head_key, tail, key, carries, tile, column, write);
}
