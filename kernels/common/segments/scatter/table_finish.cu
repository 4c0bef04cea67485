// Turn a table into the result, rounding each element once.
#include "table.cuh"

template <typename T, int POOL>
__global__ void finish_table(Table table, int64_t length, const T* base, Widened<T> alpha, T* out,
                             opframe::Verdict* verdict) {
  opframe::settle(verdict);
  using Sum = Term<T, POOL>;
  const int common_top = Sum::SCALED ? table.common_top<T>(length) : 0;
  const bool per_cell = common_top == Scale<T>::PER_CELL;
  for (int64_t cell = opframe::thread_index(); cell < table.cells; cell += opframe::thread_count()) {
    const int top = per_cell ? table.tops[cell] : common_top;
    table.total<Sum>(cell).store(out, base, cell, {length, top}, alpha, per_cell && top);
  }
}
