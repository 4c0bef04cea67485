// What the kernels that move rows share. A row is cut into packs of N elements (16 bytes, or one
// element when the rows are not aligned), and a thread owns V of them, spread over the row so that
// a warp's accesses are contiguous.
#pragma once

#include "../ids.cuh"

__device__ __forceinline__ bool is_row(int64_t slot, int64_t rows) {
  return uint64_t(slot) < uint64_t(rows);
}

// Calls visit(slot) on each slot that names a row, with the whole grid, and reports the others
// that are not -1.
template <typename Id, typename Visit>
__device__ __forceinline__ void check_slots(const Id* slots, int64_t n, int64_t rows,
                                            opframe::Verdict* bad_slot, Visit visit) {
  Number<Id> bad = -1;
  for (int64_t i = opframe::thread_index(); i < n; i += opframe::thread_count()) {
    const Number<Id> slot = as_number(slots[i]);
    if (is_row(slot, rows)) {
      visit(slot);
    } else if (slot != -1) {
      bad = slot;
    }
  }
  if (bad != -1) opframe::report(bad_slot, bad, rows);
}

template <typename T, bool Aligned>
using RowPack = opframe::Pack<T, Aligned ? 16 / sizeof(T) : 1>;

// One thread's part of each row.
template <typename T, bool Aligned, int V>
struct Slice {
  using Pack = RowPack<T, Aligned>;
  static constexpr int N = sizeof(Pack) / sizeof(T);

  int64_t packs, lanes, lane;

  // A row that is not `present` reads as zeros.
  __device__ void load(const T* matrix, int64_t row, Pack (&values)[V], bool present = true) const {
    const Pack* from = reinterpret_cast<const Pack*>(matrix) + (present ? row : 0) * packs;
#pragma unroll
    for (int v = 0; v < V; ++v) {
      const int64_t column = lane + v * lanes;
      values[v] = present && column < packs ? from[column] : Pack{};
    }
  }

  __device__ void store(T* matrix, int64_t row, const Pack (&values)[V]) const {
    Pack* to = reinterpret_cast<Pack*>(matrix) + row * packs;
#pragma unroll
    for (int v = 0; v < V; ++v) {
      const int64_t column = lane + v * lanes;
      if (column >= packs) continue;
      if constexpr (Aligned) {  // marked as streaming, so that it leaves the cache first
        __stcs(reinterpret_cast<uint4*>(to + column), opframe::bit_cast<uint4>(values[v]));
      } else {
        to[column] = values[v];
      }
    }
  }

  // Calls visit(item, slice) for every slice of `items` items, with the whole grid.
  template <typename Visit>
  __device__ static void for_each(int64_t items, int64_t width, Visit visit) {
    const int64_t packs = width / N, lanes = (packs + V - 1) / V;
    for (int64_t i = opframe::thread_index(); i < items * lanes; i += opframe::thread_count()) {
      const int64_t item = i / lanes;
      visit(item, Slice{packs, lanes, i - item * lanes});
    }
  }
};

// A weight in the type that T is summed in.
template <typename T, typename W>
__device__ __forceinline__ opframe::accumulator_t<T> weight_as(W weight) {
  return opframe::accumulator_t<T>(opframe::accumulator_t<W>(weight));
}
