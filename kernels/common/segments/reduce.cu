// Reduce the rows that share a sorted id, at a cost that does not depend on the segments' lengths.
// A block takes a tile of rows and a thread ROWS of them; a segmented scan joins the threads.
// The tile's first and last segments may go on in other tiles, so they are carried: they become two
// rows of a far smaller input for the same kernel. No atomics, so the bits never vary.
#include "pools.cuh"

constexpr int THREADS = 256;
constexpr int ROWS = 8;

// V columns of a segment so far.
template <typename W, int POOL, int V>
struct Partial {
  W v[V];
  int64_t count;

  __device__ void clear() {
    W identity = 0;
    if constexpr (POOL == MAX || POOL == MIN) {
      const uint64_t top = opframe::is_floating<W> ? 0x7ff0000000000000 : 0x7fffffffffffffff;
      const W largest = opframe::bit_cast<W>(top);
      identity = POOL == MIN ? largest : -largest - 1;
    }
    for (int k = 0; k < V; ++k) v[k] = identity;
    count = 0;
  }

  __device__ void add(int k, W later) {
    if constexpr (POOL == MAX || POOL == MIN) {
      if ((POOL == MAX ? later > v[k] : later < v[k]) || later != later) v[k] = later;
    } else if constexpr (opframe::is_floating<W>) {
      v[k] += later;
    } else {
      v[k] = uint64_t(v[k]) + uint64_t(later);
    }
  }
};

// x is (outer, length, width) and out (outer, segments, width); with no ids every row has id 0.
// Threads along x take V columns each, and those along y take rows. CARRIED says that x holds
// carried rows, which stand for `counts` rows each. The last level has nowhere to carry to.
template <typename T, typename Id, int POOL, int V, bool CARRIED>
__global__ void __launch_bounds__(THREADS) reduce_segments(
    const opframe::conditional_t<CARRIED, Wide<T>, T>* __restrict__ x, const Id* __restrict__ ids,
    const int64_t* __restrict__ counts, int64_t outer, int64_t length, int64_t segments,
    int64_t width, uint32_t column_groups, T* __restrict__ out, Wide<T>* __restrict__ carry_values,
    int64_t* __restrict__ carry_ids, int64_t* __restrict__ carry_counts,
    opframe::Verdict* unsorted) {
  using Sum = Partial<Wide<T>, POOL, V>;
  using Row = opframe::Pack<opframe::conditional_t<CARRIED, Wide<T>, T>, V>;
  __shared__ Sum tails[THREADS];
  __shared__ int64_t tail_keys[THREADS], tile_first_key;

  const int64_t tile = blockIdx.x / column_groups, rows = outer * length;
  const int64_t column = (int64_t(blockIdx.x % column_groups) * blockDim.x + threadIdx.x) * V;
  const int64_t first = (tile * blockDim.y + threadIdx.y) * ROWS;
  const int slot = threadIdx.y * blockDim.x + threadIdx.x;
  const int own = max(min(rows - first, int64_t(ROWS)), int64_t(0));
  const bool has_column = column < width;

  // A row's key is its row in `out`. Rows past the end add nothing to the last segment.
  Row values[ROWS];
  int64_t keys[ROWS];
  int64_t row = min(first, rows - 1), base = 0;
  if (outer > 1) base = row / length * segments, row %= length;
  const int64_t before = unsorted && row > 0 ? ids[row - 1] : 0;
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    if (i < own && has_column) {
      values[i] = *reinterpret_cast<const Row*>(x + (first + i) * width + column);
    }
    keys[i] = base + (ids ? ids[row] : 0);
    if (i + 1 < own && ++row == length) row = 0, base += segments;
  }
  if (unsorted && column == 0) {
    int64_t bad = keys[0];
    bool found = keys[0] < 0 || keys[0] < before;
#pragma unroll
    for (int i = 1; i < ROWS; ++i) {
      if (!found && keys[i] < keys[i - 1]) found = true, bad = keys[i];
    }
    if (found) opframe::report(unsorted, bad);
  }

  const auto add_row = [&](Sum& sum, int i) {
    if (i >= own || !has_column) return;
    for (int k = 0; k < V; ++k) sum.add(k, widen(values[i].v[k]));
    if (POOL == MEAN) sum.count += CARRIED ? counts[first + i] : 1;
  };

  // The part of this thread's last segment that lies in this thread, and then in this tile.
  Sum sum;
  sum.clear();
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    if (keys[i] == keys[ROWS - 1]) add_row(sum, i);
  }
  tails[slot] = sum, tail_keys[slot] = keys[ROWS - 1];
  if (slot == 0) tile_first_key = keys[0];
  __syncthreads();  // every thread's tail is written
  for (int distance = blockDim.x; distance < blockDim.x * blockDim.y; distance *= 2) {
    const bool joins = slot >= distance && tail_keys[slot - distance] == keys[ROWS - 1];
    if (joins) {
      const Sum later = sum;
      sum = tails[slot - distance];
      for (int k = 0; k < V; ++k) sum.add(k, later.v[k]);
      sum.count += later.count;
    }
    if (!__syncthreads_or(joins)) break;  // the tails are read; short segments stop here early
    tails[slot] = sum;
    __syncthreads();  // and written again
  }

  const auto carry = [&](const Sum& sum, int64_t key, int64_t carry_row) {
    if (column == 0) carry_ids[carry_row] = key, carry_counts[carry_row] = sum.count;
    if (!has_column) return;
    for (int k = 0; k < V; ++k) carry_values[carry_row * width + column + k] = sum.v[k];
  };
  const auto finish = [&](const Sum& sum, int64_t key) {
    if (carry_ids && key == tile_first_key) return carry(sum, key, 2 * tile);
    if (!has_column || key < 0 || key >= outer * segments) return;
    opframe::Pack<T, V> result;
    for (int k = 0; k < V; ++k) {
      result.v[k] = narrow<T>(POOL == MEAN ? sum.v[k] / max(sum.count, int64_t(1)) : sum.v[k]);
    }
    *reinterpret_cast<opframe::Pack<T, V>*>(out + key * width + column) = result;
  };

  // Go on from the thread above, and finish each segment where the next one starts.
  int64_t key = keys[0];
  sum.clear();
  if (threadIdx.y > 0) sum = tails[slot - blockDim.x], key = tail_keys[slot - blockDim.x];
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    if (keys[i] != key) finish(sum, key), sum.clear(), key = keys[i];
    add_row(sum, i);
  }
  if (threadIdx.y + 1 < blockDim.y) return;
  if (!carry_ids || key == tile_first_key) finish(sum, key), sum.clear();
  if (carry_ids) carry(sum, key, 2 * tile + 1);
}
