// A reduction by id in one launch. A block keeps the cells of some columns and of a range of
// slots in shared memory, and reads all the ids to find their terms: for floats twice, as the first
// pass finds each cell's top.
#include "../routes.cuh"
#include "terms.cuh"

constexpr int THREADS = 1024, IN_FLIGHT = 8;

// The slabs count as columns, `columns` in all. Block (x, y) takes `across` of them, from x * across,
// and `span` slots from y * span.
template <typename T, typename Id, int POOL>
__global__ void __launch_bounds__(THREADS)
    reduce_in_block(Routes<Id> routes, const T* __restrict__ values, const T* base, Widened<T> alpha,
                    uint32_t columns, uint32_t across, uint32_t span, T* out) {
  using Sum = Term<T, POOL>;
  SharedCell<Sum>* cells = opframe::shared<SharedCell<Sum>>();
  const uint32_t length = routes.length, width = routes.width, first_slot = blockIdx.y * span;
  const uint32_t own_column = threadIdx.x % across, column = blockIdx.x * across + own_column;
  const uint32_t down = THREADS / across, slab = column / width;
  // The threads that are left over get no slots.
  const bool works = threadIdx.x < down * across && column < columns;
  const uint32_t slots = works ? min(span, uint32_t(routes.slots) - first_slot) : 0;
  for (uint32_t cell = threadIdx.x; cell < span * across; cell += THREADS) cells[cell] = {};
  __syncthreads();  // the cells are clear

  uint32_t bad_row = length;
  const auto for_each_term = [&](auto visit) {
    const T* source = values + int64_t(slab) * width * (length - 1) + column;
    for (uint32_t first = threadIdx.x / across; first < length; first += IN_FLIGHT * down) {
      uint32_t own[IN_FLIGHT];
      T loaded[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i) {
        const uint32_t row = first + i * down;
        const uint64_t slot = routes.slot_of(routes.ids[min(row, length - 1)]);
        if (slot >= routes.slots) bad_row = min(row, length - 1);
        own[i] = row < length && slot < routes.slots ? uint32_t(slot) - first_slot : slots;
        if (own[i] < slots) loaded[i] = source[row * width];
      }
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i) {
        if (own[i] < slots) visit(own[i] * across + own_column, loaded[i], first + i * down);
      }
    }
  };
  if constexpr (Sum::SCALED) {
    for_each_term([&](uint32_t cell, T value, uint32_t) { raise_top(&cells[cell].top, widen(value), alpha); });
    __syncthreads();  // the tops are final
  }
  Run<Sum> run{threadIdx.x % (span * across)};
  const auto emit = [&](uint32_t cell, const Sum& sum) { cells[cell].join(sum); };
  for_each_term([&](uint32_t cell, T value, uint32_t row) {
    run.extend(cell, Sum::of(value, row, {length, int(cells[cell].top)}), emit);
  });
  run.end(emit);
  __syncthreads();  // the cells are complete

  for (uint32_t slot = threadIdx.x / across; slot < slots; slot += down) {
    const SharedCell<Sum>& cell = cells[slot * across + own_column];
    const int64_t at = (slab * (routes.slots - 1) + first_slot + slot) * width + column;
    cell.total().store(out, base, at, {length, int(cell.top)}, alpha, cell.top);
  }
  if (bad_row < length && blockIdx.x + blockIdx.y == 0) routes.report(routes.ids[bad_row]);
}
