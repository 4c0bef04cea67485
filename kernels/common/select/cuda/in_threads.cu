// The shortest rows: a thread holds one in its registers, and the time does not depend on the
// values. Neighbouring threads take neighbouring rows, so any axis is read as it lies.
#include "../../sort/thread.cuh"
#include "best.cuh"
#include "wanted.cuh"

constexpr int THREADS = 128;  // as in teams.py

// i / divisor with one multiplication, for i < 2^12 and divisor <= 64.
struct Divider {
  uint32_t reciprocal;
  __device__ explicit Divider(uint32_t divisor)
      : reciprocal(((1u << 20) + divisor - 1) / divisor) {}
  __device__ uint32_t operator()(uint32_t i) const { return i * reciprocal >> 20; }
};

// A row of at most N elements, and of more than the size before it in teams.py.
template <class T, int N> struct OwnRow {
  static constexpr int SURE = N - (N <= 16 ? 4 : N <= 32 ? 8 : 16);

  Key<T> keys[N];   // the last key follows the row's
  const T* first;   // null if the thread has no row
  Key<T>* of_warp;  // in shared memory, at an odd pitch, the keys of each lane's row
  int length, pitch;
  bool in_run;  // the warp has 32 rows, one after another

  __device__ bool has(int j) const { return j < SURE || j < length; }
  __device__ Key<T>* stored() const { return of_warp + threadIdx.x % 32 * pitch; }

  __device__ __forceinline__ OwnRow(const T* x, int64_t rows, int length, int64_t inner,
                                    Order<T> order)
      : length(length), pitch(length | 1) {
    __shared__ Key<T> of_block[THREADS / 32][32 * (N + 1)];
    const int64_t row = opframe::thread_index();
    const int lane = threadIdx.x % 32;
    of_warp = of_block[threadIdx.x / 32];
    in_run = inner == 1 && row - lane + 32 <= rows;
    T loaded[N];
    if (in_run) {
      first = x + row * length;
      const T* run = x + (row - lane) * length + lane;
#pragma unroll
      for (int j = 0; j < N; ++j) loaded[j] = has(j) ? run[32 * j] : T();
      Divider gaps(length);
      if (pitch == length) gaps.reciprocal = 0;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (has(j)) of_warp[32 * j + lane + gaps(32 * j + lane)] = order.key(loaded[j]);
      }
      __syncwarp();
#pragma unroll
      for (int j = 0; j < N; ++j) keys[j] = has(j) ? stored()[j] : order.last;
    } else if (row < rows) {
      first = x + row / inner * (length - 1) * inner + row;
      const T* element = first;
#pragma unroll
      for (int j = 0; j < N; ++j, element += inner) loaded[j] = has(j) ? *element : T();
#pragma unroll
      for (int j = 0; j < N; ++j) {
        keys[j] = has(j) ? stored()[j] = order.key(loaded[j]) : order.last;
      }
    } else {
      first = nullptr;
    }
  }
};

template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    ranks_in_threads(const T* __restrict__ x, int64_t rows, int length, int64_t inner,
                     Wanted<T> wanted) {
  const Order<T> order = wanted.order();
  OwnRow<T, N> row(x, rows, length, inner, order);
  if (!row.first) return;
  sort_in_thread<0, 64>(row.keys);
  bool has_nans = false;
#pragma unroll
  for (int j = row.SURE; j < N; ++j) has_nans |= j < length && row.keys[j] == order.last;
  int nans = 0;
  if (has_nans && wanted.counts_nans()) {
#pragma unroll 4
    for (int j = 0; j < length; ++j) nans += row.stored()[j] == order.last;
  }

#pragma unroll 1
  for (int i = 0; i < wanted.count; ++i) {
    const Place place = wanted.place(i, length, nans);
    Key<T> key = row.keys[N - 1], next = key;
#pragma unroll
    for (int j = N - 2; j >= 0; --j) {
      // With ==, the compiler would index the array, and so move it out of the registers.
      if (j >= int(place.rank)) key = row.keys[j], next = row.keys[j + 1];
    }
    int position = 0;
    if (wanted.indices) {
#pragma unroll 8
      for (int j = length - 1; j >= 0; --j) position = row.stored()[j] == key ? j : position;
    }
    wanted.answer(i, opframe::thread_index(), place, key, next, position,
                  row.first + position * inner);
  }
}

// Takes the best of the keys that are left, k times. A run of rows has its results in one run too,
// which the warp writes together.
template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    top_k_in_threads(const T* __restrict__ x, int64_t rows, int length, Best<T> best) {
  using Marks = opframe::conditional_t<(N > 32), uint64_t, uint32_t>;
  __shared__ uint8_t of_block[THREADS / 32][32 * N];
  uint8_t* positions = of_block[threadIdx.x / 32];
  const OwnRow<T, N> row(x, rows, length, best.inner, best.order());
  if (!row.first) return;
  const int64_t start = best.start(opframe::thread_index());
  const int k = best.k, lane = threadIdx.x % 32;
  Marks taken = 0;
#pragma unroll 1
  for (int rank = 0; rank < k; ++rank) {
    Key<T> key = -1;
    int position = 0;
#pragma unroll
    for (int j = N - 1; j >= 0; --j) {
      if (!(taken >> j & 1) && row.keys[j] <= key) key = row.keys[j], position = j;
    }
    taken |= Marks(1) << position;
    if (row.in_run) positions[lane * k + rank] = position;
    else best.write(start, rank, key, position, row.first + position * best.inner);
  }
  if (!row.in_run) return;
  __syncwarp();
  const Divider owner_of(k);
#pragma unroll 2
  for (int i = lane; i < 32 * k; i += 32) {
    const int owner = owner_of(i), position = positions[i];
    const T* element = row.first + ((owner - lane) * length + position);
    best.write(start + (i - lane * k), 0, row.of_warp[owner * row.pitch + position], position,
               element);
  }
}
