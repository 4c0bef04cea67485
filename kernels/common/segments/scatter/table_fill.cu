// Join each element's term into its cell of a small table: in a block's shared memory, and at the
// block's end in global memory.
#include "../../stream.cuh"
#include "../routes.cuh"
#include "table.cuh"

// As in cuda_table.py.
constexpr int THREADS = 1024, ROWS = 4;

// ROWS aligned values that are read once, and so need not stay in the cache.
template <typename T>
__device__ __forceinline__ opframe::Pack<T, ROWS> load_once(const T* x) {
  constexpr int BYTES = ROWS * sizeof(T);
  using Unit = opframe::conditional_t<BYTES == 4, uint32_t, opframe::conditional_t<BYTES == 8, uint64_t, uint4>>;
  Unit units[BYTES / sizeof(Unit)];
  for (int i = 0; i < BYTES / sizeof(Unit); ++i) units[i] = __ldcs(reinterpret_cast<const Unit*>(x) + i);
  return opframe::bit_cast<opframe::Pack<T, ROWS>>(units);
}

// Calls visit(cell, value, row) for the elements of this block's `span` of rows, in the slab
// blockIdx.y. A thread stays in one column. Bad ids are skipped and reported.
template <typename T, typename Id, typename Visit>
__device__ __forceinline__ void for_each_element(const Routes<Id>& routes, const T* values,
                                                 int64_t span, Visit visit) {
  const uint32_t width = routes.width, column = threadIdx.x % width, step = THREADS / width * ROWS;
  const uint32_t first_cell = blockIdx.y * routes.slots * width + column;
  const int64_t begin = blockIdx.x * span;
  const uint32_t rows = min(span, routes.length - begin);
  const Id* ids = routes.ids + begin;
  values += (blockIdx.y * routes.length + begin) * width + column;
  const bool ids_aligned = pack_aligned<ROWS>(ids), values_aligned = width == 1 && pack_aligned<ROWS>(values);

  struct Batch {
    opframe::Pack<Id, ROWS> ids;
    opframe::Pack<T, ROWS> values;
  };
  const auto load = [&](uint32_t row) {
    Batch batch{};
    const bool whole = row + ROWS <= rows;
    if (whole && ids_aligned) batch.ids = load_once(ids + row);
    else for (int i = 0; i < ROWS; ++i) batch.ids.v[i] = ids[min(row + i, rows - 1)];
    if (whole && values_aligned) batch.values = load_once(values + row);
    else for (int i = 0; i < ROWS; ++i) batch.values.v[i] = values[min(row + i, rows - 1) * width];
    return batch;
  };

  uint32_t row = threadIdx.x / width * ROWS, bad_row = rows;
  if (row >= step) return;
  for (Batch next = load(row); row < rows; row += step) {
    const Batch batch = next;
    next = load(row + step);
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      const uint64_t slot = routes.slot_of(batch.ids.v[i]);
      if (row + i >= rows) break;
      if (slot >= routes.slots) bad_row = row + i;
      else visit(first_cell + uint32_t(slot) * width, batch.values.v[i], begin + row + i);
    }
  }
  if (bad_row < rows) routes.report(ids[bad_row]);
}

// Where one unit cannot serve all the terms, find each cell's top. Otherwise it ends at once.
template <typename T, typename Id>
__global__ void __launch_bounds__(THREADS)
    find_tops(Routes<Id> routes, const T* __restrict__ values, int64_t span, Table table, double alpha) {
  if (table.common_top<T>(routes.length) != Scale<T>::PER_CELL) return;
  for_each_element(routes, values, span, [&](uint32_t cell, T value, int64_t) {
    raise_top(table.tops + cell, widen(value), alpha);
  });
}

// Each of the slab's cells has 2^copy_bits copies in shared memory, which the lanes share out.
template <typename T, typename Id, int POOL>
__global__ void __launch_bounds__(THREADS)
    fill_table(Routes<Id> routes, const T* __restrict__ values, int64_t span, Table table, int copy_bits) {
  using Sum = Term<T, POOL>;
  const uint32_t cells = routes.slots * routes.width, first_cell = blockIdx.y * cells;
  const uint32_t places = cells << copy_bits, own_copy = threadIdx.x & ((1 << copy_bits) - 1);
  SharedCell<Sum>* copies = shared_cells<Sum>();
  const int common_top = Sum::SCALED ? table.common_top<T>(routes.length) : 0;
  for (uint32_t place = threadIdx.x; place < places; place += THREADS) copies[place] = {};
  __syncthreads();  // the copies are clear

  const auto emit = [&](uint32_t cell, const Sum& sum) { copies[(cell - first_cell) << copy_bits | own_copy].join(sum); };
  const auto fill = [&](auto scale_of) {
    Run<Sum> run{first_cell + threadIdx.x % cells};
    for_each_element(routes, values, span, [&](uint32_t cell, T value, int64_t row) {
      run.extend(cell, Sum::of(value, row, scale_of(cell)), emit);
    });
    run.end(emit);
  };
  if (common_top == Scale<T>::PER_CELL) fill([&](uint32_t cell) { return Scale<T>(routes.length, table.tops[cell]); });
  else fill([common = Scale<T>(routes.length, common_top)](uint32_t) { return common; });
  __syncthreads();  // the copies are complete

  for (uint32_t place = threadIdx.x; place - threadIdx.x % 32 < places; place += THREADS) {
    Sum sum = place < places ? copies[place].total() : Sum{};
    for (int bit = 0; bit < copy_bits; ++bit) {
      Sum other;
      for (int w = 0; w < Sum::WORDS; ++w) other.words[w] = __shfl_xor_sync(~0u, sum.words[w], 1 << bit);
      sum.join(other);
    }
    if (place < places && own_copy == 0) table.join(first_cell + (place >> copy_bits), sum);
  }
}
