// Reduce the rows that share a sorted id, at a cost that does not depend on the segments' lengths.
// A thread takes ROWS neighbouring rows, and tile.cuh joins the threads.
#include "tile.cuh"

constexpr int ROWS = 8;

// x is (outer, length, width) and out (outer, segments, width); with no ids every row has id 0.
// Nothing is written for an id outside the segments.
//
// CARRIED says that x holds carried rows, which stand for `counts` rows each. Then outer is 1, and
// each `slab_width` columns belong to another (segments, slab_width) slab of out.
template <typename T, typename Id, int POOL, int V, bool CARRIED>
__global__ void __launch_bounds__(THREADS, V == 1 ? 4 : POOL == MEAN ? 2 : 3) reduce_segments(
    const opframe::conditional_t<CARRIED, Widened<T>, T>* __restrict__ x,
    const Id* __restrict__ ids, const int64_t* __restrict__ counts, int64_t outer, int64_t length,
    int64_t segments, int64_t width, int64_t slab_width, uint32_t column_groups,
    T* __restrict__ out, Widened<T>* __restrict__ carry_values, int64_t* __restrict__ carry_keys,
    int64_t* __restrict__ carry_counts) {
  using Sum = Partial<Widened<T>, POOL, V>;
  using Row = opframe::Pack<opframe::conditional_t<CARRIED, Widened<T>, T>, V>;

  const int64_t tile = blockIdx.x / column_groups, rows = outer * length;
  const int64_t column = (int64_t(blockIdx.x % column_groups) * blockDim.x + threadIdx.x) * V;
  const int64_t first = (tile * blockDim.y + threadIdx.y) * ROWS;
  const int own = max(min(rows - first, int64_t(ROWS)), int64_t(0));
  const bool has_column = column < width;

  // A row's key is its row in `out`. Rows past the end add nothing to the last segment.
  Row values[ROWS];
  int64_t keys[ROWS];
  const int64_t start = min(first, rows - 1);
  const auto* source = x + start * width + (has_column ? column : 0);
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    if (i < own) values[i] = *reinterpret_cast<const Row*>(source + i * width);
  }
  if (outer == 1 && ids) {
#pragma unroll
    for (int i = 0; i < ROWS; ++i) keys[i] = ids[start + min(i, max(own - 1, 0))];
  } else {
    int64_t row = start % length, base = start / length * segments;
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      keys[i] = base + (ids ? ids[row] : 0);
      if (i + 1 < own && ++row == length) row = 0, base += segments;
    }
  }

  T* target = out + column;
  if (CARRIED && slab_width < width) target += column / slab_width * slab_width * (segments - 1);
  const uint64_t key_limit = has_column ? outer * segments : 0;
  const auto write = [&](const Sum& sum, int64_t key) {
    if (uint64_t(key) < key_limit) sum.store(target + key * (CARRIED ? slab_width : width));
  };

  // Segments within the thread are done at once. A sum starts at 0., and a carried one at -0.
  const Widened<T> zero = Widened<T>(CARRIED ? -0.0 : 0.0);
  const int64_t head_key = keys[0];
  Sum head, tail;
  tail.clear(zero);
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    if (i > 0 && keys[i] != keys[i - 1]) {
      if (keys[i - 1] == head_key) head = tail;
      else write(tail, keys[i - 1]);
      tail.clear(zero);
    }
    if (i >= own) continue;
    for (int k = 0; k < V; ++k) tail.add(k, widen(values[i].v[k]));
    if (POOL == MEAN) tail.count += CARRIED ? counts[first + i] : 1;
  }
  const Carries<Widened<T>> carries{carry_values, carry_keys, carry_counts, width};
  join_threads(head, head_key, tail, keys[ROWS - 1], carries, tile, column, write);
}
