// Turn a table into the result, rounding each element once.
#include "table.cuh"

// `base` is null, or what sums start from. If it is `out`, only cells that got terms are written.
template <typename T, int POOL>
__global__ void finish_table(Table table, int64_t length, const T* base, Widened<T> alpha, T* out) {
  using Sum = Term<T, POOL>;
  const Scale scale(table.exponents, table.exponent_count, length);
  for (int64_t cell = opframe::thread_index(); cell < table.cells; cell += opframe::thread_count()) {
    Sum sum;
    const T start = base ? base[cell] : T(0.0f);
    const int top = Sum::SCALED && scale.per_cell ? table.tops[cell] : scale.top;
    bool changes = Sum::SCALED && scale.per_cell && top;
#pragma unroll
    for (int w = 0; w < Sum::WORDS; ++w) changes |= (sum.words[w] = table.words[w * table.cells + cell]) != 0;

    if (!changes) {
      if (base != out) out[cell] = start;
    } else if constexpr (Sum::EXTREME) {
      out[cell] = sum.extreme();
    } else {
      Widened<T> total;
      if constexpr (Sum::SCALED) total = widen(start) + scale.join(sum.words[0], sum.words[1], top, alpha);
      else total = plus_scaled(widen(start), Widened<T>(sum.words[0]), alpha);
      out[cell] = narrow<T>(POOL == MEAN ? total / Widened<T>(sum.words[Sum::WORDS - 1]) : total);
    }
  }
}
