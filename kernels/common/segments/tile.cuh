// A block reduces a tile of rows that are sorted by key. Threads along x take V columns each, and
// those along y take runs of rows, which a segmented scan then joins. The tile's first and last
// segments may go on in other tiles, so they are carried: they become two rows of a far smaller
// input, for reduce.cu. No atomics, so the bits never vary.
#pragma once

#include "pools.cuh"

constexpr int THREADS = 256;

// V columns of a segment so far.
template <typename W, int POOL, int V>
struct Partial {
  W v[V];
  int64_t count;

  // Adding -0. changes nothing, not even -0.
  __device__ void clear(W zero = W(-0.0)) {
    W identity = zero;
    if constexpr (POOL == MAX || POOL == MIN) {
      const uint64_t top = opframe::is_floating<W> ? 0x7ff0000000000000 : 0x7fffffffffffffff;
      const W largest = opframe::bit_cast<W>(top);
      identity = POOL == MIN ? largest : -largest - 1;
      if constexpr (opframe::is_same<W, uint64_t>) identity = POOL == MIN ? ~W(0) : 0;
    }
    for (int k = 0; k < V; ++k) v[k] = identity;
    count = 0;
  }

  __device__ void add(int k, W later, W alpha = 1) {
    if constexpr (POOL == MAX || POOL == MIN) {
      if ((POOL == MAX ? later > v[k] : later < v[k]) || later != later) v[k] = later;
    } else {
      v[k] = plus_scaled(v[k], later, alpha);
    }
  }

  __device__ Partial then(const Partial& later) const {
    Partial both = *this;
    for (int k = 0; k < V; ++k) both.add(k, later.v[k]);
    if (POOL == MEAN) both.count += later.count;
    return both;
  }

  template <typename T>
  __device__ void store(T* target) const {
    opframe::Pack<T, V> result;
    for (int k = 0; k < V; ++k) result.v[k] = narrow<T>(POOL == MEAN ? v[k] / count : v[k]);
    *reinterpret_cast<opframe::Pack<T, V>*>(target) = result;
  }
};

// Room for two rows a tile, of `columns` values. The last level has none, and null pointers.
template <typename W>
struct Carries {
  W* values;
  int64_t *keys, *counts;
  int64_t columns;
};

// Each thread brings its first and last segments, or just a `tail` if they are one. Those between
// it has written. Calls write(sum, key) for the segments that lie within the tile.
template <typename W, int POOL, int V, typename Write>
__device__ __forceinline__ void join_threads(Partial<W, POOL, V>& head, int64_t head_key,
                                             Partial<W, POOL, V>& tail, int64_t tail_key,
                                             const Carries<W>& carries, int64_t tile, int64_t column,
                                             Write write) {
  using Sum = Partial<W, POOL, V>;
  __shared__ Sum tails[THREADS];
  __shared__ int64_t tail_keys[THREADS], tile_first_key;
  const int slot = threadIdx.y * blockDim.x + threadIdx.x;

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

  const auto carry = [&](const Sum& sum, int64_t key, int64_t row) {
    if (column == 0) carries.keys[row] = key, carries.counts[row] = sum.count;
    if (column >= carries.columns) return;
    for (int k = 0; k < V; ++k) carries.values[row * carries.columns + column + k] = sum.v[k];
  };
  const auto finish = [&](const Sum& sum, int64_t key) {
    if (carries.keys && key == tile_first_key) carry(sum, key, 2 * tile);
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
  if (!carries.keys || tail_key == tile_first_key) finish(tail, tail_key), tail.clear();
  if (carries.keys) carry(tail, tail_key, 2 * tile + 1);
}
