// Histograms of the rows along one axis. A block takes a group of neighbouring rows, or a part of
// their length, and each thread keeps to one row. rows.py picks the shape of that.
#pragma once
#include "../stream.cuh"
#include "crowd.cuh"
#include "terms.cuh"

// Python packs this, in this order. The input is (outer, length, inner), and the output has `bins`
// in place of `length`. Rows are numbered by (outer, inner).
struct Rows {
  int64_t count, length, inner, bins;
  uint32_t group;               // rows to a block
  uint32_t parts, part_length;  // blocks along a row
  uint32_t windows, width;      // blocks along its bins
};

// A thread's place. Neighbouring threads take neighbours in memory: in one row if the axis is the
// last, and else in different rows.
struct RowThread {
  const Rows& rows;
  uint32_t lanes, lane, member, part, window;  // `lanes` threads share the group's `member`th row
  int64_t number;
  bool active;

  __device__ explicit RowThread(const Rows& rows) : rows(rows), lanes(blockDim.x / rows.group) {
    if (rows.inner == 1) member = threadIdx.x / lanes, lane = threadIdx.x % lanes;
    else member = threadIdx.x % rows.group, lane = threadIdx.x / rows.group;
    window = blockIdx.x % rows.windows;
    part = blockIdx.x / rows.windows % rows.parts;
    number = int64_t(blockIdx.x / rows.windows / rows.parts) * rows.group + member;
    active = member < rows.group && lane < lanes && number < rows.count;
  }

  // Where the row's element at `position` is, in an array with `length` along the axis.
  __device__ int64_t offset(int64_t position, int64_t length) const {
    if (rows.inner == 1) return number * length + position;
    return (number / rows.inner * length + position) * rows.inner + number % rows.inner;
  }

  __device__ int64_t part_start() const { return offset(int64_t(part) * rows.part_length, rows.length); }
  __device__ uint32_t part_size() const {
    return min(int64_t(rows.part_length), rows.length - int64_t(part) * rows.part_length);
  }

  // Calls visit(x[i], i) for this thread's elements.
  template <class T, class Visit> __device__ __forceinline__ void for_each(const T* x, Visit visit) const {
    constexpr int N = 16 / sizeof(T), PACKS = N > 4 ? 2 : 4, SINGLES = 8;
    if (!active) return;
    const int64_t start = part_start();
    const uint32_t size = part_size(), head = rows.inner == 1 ? unaligned_head(x + start, size) : size;
    const uint32_t packs = (size - head) / N, rest = size - packs * N;
    for (uint32_t pack = lane; pack < packs; pack += PACKS * lanes) {
      const auto at = [&](int u) { return start + head + (pack + u * lanes) * N; };
      opframe::Pack<T, N> loaded[PACKS];
#pragma unroll
      for (int u = 0; u < PACKS; ++u)
        if (pack + u * lanes < packs) loaded[u] = load_pack<N>(x + at(u), true);
#pragma unroll
      for (int u = 0; u < PACKS; ++u) {
        if (pack + u * lanes >= packs) break;
#pragma unroll
        for (int j = 0; j < N; ++j) visit(loaded[u].v[j], at(u) + j);
      }
    }
    for (uint32_t k = lane; k < rest; k += SINGLES * lanes) {
      const auto at = [&](int u) {
        const uint32_t single = k + u * lanes;
        return start + (single < head ? single : single + packs * N) * rows.inner;
      };
      T loaded[SINGLES];
#pragma unroll
      for (int u = 0; u < SINGLES; ++u)
        if (k + u * lanes < rest) loaded[u] = x[at(u)];
#pragma unroll
      for (int u = 0; u < SINGLES; ++u)
        if (k + u * lanes < rest) visit(loaded[u], at(u));
    }
  }

  // Applies add(value, other) over the row's threads in a fixed order, and gives each the result.
  // Every thread of the block calls this, once. It takes a V of shared memory for each.
  template <class V, class Add> __device__ V across_row(V value, Add add) const {
    V* own = opframe::shared<V>() + threadIdx.x;
    const uint32_t step = rows.inner == 1 ? 1 : rows.group;
    for (uint32_t left = lanes; left > 1; left = (left + 1) / 2) {
      const uint32_t half = (left + 1) / 2;
      if (half <= lane && lane < left) *own = value;
      __syncthreads();  // The upper half's values are written.
      if (active && lane + half < left) add(value, own[half * step]);
    }
    if (lane == 0) *own = value;
    __syncthreads();  // The results are written.
    return active ? *(own - lane * step) : value;
  }
};

// The block's window of bins for each of its rows, in shared memory.
template <int SUM> struct RowBins {
  const RowThread& thread;
  Partial<SUM>* partial = opframe::shared<Partial<SUM>>();
  int64_t first;
  uint32_t width, origin, step;

  // Every thread of the block calls this.
  __device__ explicit RowBins(const RowThread& thread) : thread(thread) {
    const Rows& rows = thread.rows;
    first = int64_t(thread.window) * rows.width;
    width = min(int64_t(rows.width), rows.bins - first);
    // Both layouts put the rows that a warp holds in different banks.
    const uint32_t pitch = swizzled_size(rows.width) | 1;
    origin = rows.inner == 1 ? thread.member * pitch : thread.member;
    step = rows.inner == 1 ? 1 : rows.group;
    for (uint32_t i = threadIdx.x; i < rows.group * pitch; i += blockDim.x) partial[i] = {};
    __syncthreads();  // The bins are zero.
  }

  // There are fewer than 2^31 bins.
  __device__ __forceinline__ uint32_t place_of(uint32_t id) const {
    const uint32_t bin = id - uint32_t(first);
    return bin < width ? origin + swizzle(bin) * step : NO_PLACE;
  }

  __device__ __forceinline__ void count(uint32_t id) const {
    const uint32_t bin = id - uint32_t(first);
    shared_count(partial + origin + swizzle(bin) * step, bin < width);
  }

  // Writes the sums to `out` or, if rows have several parts, adds them to `table`, which is zero.
  // Every thread of the block calls this.
  template <class Out> __device__ void close(Out* out, Total<SUM>* table) const {
    __syncthreads();  // The sums are complete.
    if (!thread.active) return;
    const Rows& rows = thread.rows;
    const int64_t start = thread.offset(first, rows.bins);
#pragma unroll 4
    for (uint32_t bin = thread.lane; bin < width; bin += thread.lanes) {
      const Partial<SUM> sum = partial[origin + swizzle(bin) * step];
      const int64_t i = start + bin * rows.inner;
      if (rows.parts > 1) {
        if (sum) table_add(table + i, sum);
      } else if constexpr (SUM == EXACT) {
        out[i] = from_wide<Out>(sum, Scale(nullptr, 0, 0), 0);
      } else {
        out[i] = Out(sum);
      }
    }
  }
};
