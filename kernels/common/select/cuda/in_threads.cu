// The shortest rows: a thread holds one in its registers, and the time does not depend on the
// values. Neighbouring threads take neighbouring rows, so any axis is read as it lies.
#include "../../sort/thread.cuh"
#include "best.cuh"
#include "wanted.cuh"

constexpr int THREADS = 128;  // as in in_threads.py

// Reads this thread's row, followed by the last key up to N. Returns its first element, or null if
// there is no such row.
template <class T, int N>
__device__ __forceinline__ const T* load_own_row(const T* x, int64_t rows, int length,
                                                 int64_t inner, Order<T> order, Key<T> (&keys)[N]) {
  const int64_t row = opframe::thread_index();
  const T filler = order.value(order.last);
  T loaded[N];
  if (inner > 1) {
    if (row >= rows) return nullptr;
    x += row / inner * (length - 1) * inner + row;
#pragma unroll
    for (int j = 0; j < N; ++j) loaded[j] = j < length ? x[j * inner] : filler;
#pragma unroll
    for (int j = 0; j < N; ++j) keys[j] = order.key(loaded[j]);
    return x;
  }

  // A warp reads its rows as one run, and deals them out through shared memory at an odd pitch.
  __shared__ Key<T> of_warp[THREADS / 32][32 * (N + 1)];
  Key<T>* dealt = of_warp[threadIdx.x / 32];
  const int lane = threadIdx.x % 32, count = max(min(rows - (row - lane), int64_t(32)), int64_t(0)) * length;
  const T* run = x + (row - lane) * length + lane;
#pragma unroll
  for (int j = 0; j < N; ++j) loaded[j] = 32 * j + lane < count ? run[32 * j] : filler;
  // i * reciprocal >> 20 is i / length: the gaps before element i.
  const uint32_t reciprocal = length % 2 ? 0 : ((1u << 20) + length - 1) / length;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const uint32_t i = 32 * j + lane;
    if (j < length) dealt[i + (i * reciprocal >> 20)] = order.key(loaded[j]);
  }
  __syncwarp();
#pragma unroll
  for (int j = 0; j < N; ++j) keys[j] = j < length ? dealt[lane * (length | 1) + j] : order.last;
  return row < rows ? x + row * length : nullptr;
}

template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    ranks_in_threads(const T* __restrict__ x, int64_t rows, int length, int64_t inner,
                     Wanted<T> wanted) {
  const Order<T> order = wanted.order();
  Key<T> keys[N], sorted[N];
  const T* row = load_own_row(x, rows, length, inner, order, keys);
  if (!row) return;
  int lasts = length - N;
#pragma unroll
  for (int j = 0; j < N; ++j) sorted[j] = keys[j], lasts += keys[j] == order.last;
  sort_in_thread<0, 64>(sorted);

  for (int i = 0; i < wanted.count; ++i) {
    const Place place = wanted.place(i, length, lasts);
    Key<T> key = sorted[N - 1], next = key;
#pragma unroll
    for (int j = N - 2; j >= 0; --j) {
      // With ==, the compiler would index the array, and so move it out of the registers.
      if (j >= int(place.rank)) key = sorted[j], next = sorted[j + 1];
    }
    int position = 0;
    if (wanted.indices) {
#pragma unroll
      for (int j = N - 1; j >= 0; --j) position = keys[j] == key ? j : position;
    }
    wanted.answer(i, opframe::thread_index(), place, key, next, position, row + position * inner);
  }
}

// Takes the best of the keys that are left, k times.
template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    top_k_in_threads(const T* __restrict__ x, int64_t rows, int length, Best<T> best) {
  using Marks = opframe::conditional_t<(N > 32), uint64_t, uint32_t>;
  Key<T> keys[N];
  const T* row = load_own_row(x, rows, length, best.inner, best.order(), keys);
  if (!row) return;
  const int64_t start = best.start(opframe::thread_index());
  Marks taken = 0;
  for (int rank = 0; rank < best.k; ++rank) {
    Key<T> key = -1;
    int position = 0;
#pragma unroll
    for (int j = N - 1; j >= 0; --j) {
      if (!(taken >> j & 1) && keys[j] <= key) key = keys[j], position = j;
    }
    taken |= Marks(1) << position;
    best.write(start, rank, key, position, row + position * best.inner);
  }
}
