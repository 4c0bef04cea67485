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

  __device__ Partial then(const Partial& later) const {
    Partial both = *this;
    for (int k = 0; k < V; ++k) both.add(k, later.v[k]);
    if (POOL == MEAN) both.count += later.count;
    return both;
  }
};

// x is (outer, length, width) and out (outer, segments, width); with no ids every row has id 0.
// Threads along x take V columns each, and those along y take rows. CARRIED says that x holds
// carried rows, which stand for `counts` rows each. The last level has nowhere to carry to.
template <typename T, typename Id, int POOL, int V, bool CARRIED>
__global__ void __launch_bounds__(THREADS, V == 1 ? 4 : POOL == MEAN ? 2 : 3) reduce_segments(
    const opframe::conditional_t<CARRIED, Wide<T>, T>* __restrict__ x, const Id* __restrict__ ids,
    const int64_t* __restrict__ counts, int64_t outer, int64_t length, int64_t segments,
    int64_t width, uint32_t column_groups, T* __restrict__ out, Wide<T>* __restrict__ carry_values,
    int64_t* __restrict__ carry_ids, int64_t* __restrict__ carry_counts) {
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

  const auto write = [&](const Sum& sum, int64_t key) {
    opframe::Pack<T, V> result;
    for (int k = 0; k < V; ++k) {
      result.v[k] = narrow<T>(POOL == MEAN ? sum.v[k] / sum.count : sum.v[k]);
    }
    if (has_column) *reinterpret_cast<opframe::Pack<T, V>*>(out + key * width + column) = result;
  };

  // Segments within the thread are done at once. Its first and last may go on in other threads.
  const int64_t head_key = keys[0], tail_key = keys[ROWS - 1];
  Sum head, tail;
  tail.clear();
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    if (i > 0 && keys[i] != keys[i - 1]) {
      if (keys[i - 1] == head_key) head = tail;
      else write(tail, keys[i - 1]);
      tail.clear();
    }
    if (i >= own) continue;
    for (int k = 0; k < V; ++k) tail.add(k, widen(values[i].v[k]));
    if (POOL == MEAN) tail.count += CARRIED ? counts[first + i] : 1;
  }

  tails[slot] = tail, tail_keys[slot] = tail_key;
  if (slot == 0) tile_first_key = head_key;
  __syncthreads();  // every thread's tail is written
  for (int distance = blockDim.x; distance < blockDim.x * blockDim.y; distance *= 2) {
    const bool joins = slot >= distance && tail_keys[slot - distance] == tail_key;
    if (joins) tail = tails[slot - distance].then(tail);
    if (!__syncthreads_or(joins)) break;  // the tails are read; short segments stop here early
    if (joins) tails[slot] = tail;
    __syncthreads();  // and written again
  }

  const auto carry = [&](const Sum& sum, int64_t key, int64_t carry_row) {
    if (column == 0) carry_ids[carry_row] = key, carry_counts[carry_row] = sum.count;
    if (!has_column) return;
    for (int k = 0; k < V; ++k) carry_values[carry_row * width + column + k] = sum.v[k];
  };
  const auto finish = [&](const Sum& sum, int64_t key) {
    if (carry_ids && key == tile_first_key) carry(sum, key, 2 * tile);
    else write(sum, key);
  };

  // A segment is finished by the thread in which the next one starts.
  if (threadIdx.y > 0) {
    const int above = slot - blockDim.x;
    if (tail_keys[above] != head_key) finish(tails[above], tail_keys[above]);
    else if (head_key != tail_key) head = tails[above].then(head);
  }
  if (head_key != tail_key) finish(head, head_key);
  if (threadIdx.y + 1 < blockDim.y) return;
  if (!carry_ids || tail_key == tile_first_key) finish(tail, tail_key), tail.clear();
  if (carry_ids) carry(tail, tail_key, 2 * tile + 1);
}
