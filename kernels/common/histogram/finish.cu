// Turns a table of sums into the output: each is rounded once, and bins past the table are zero.
#include "terms.cuh"

template <class Out, int SUM>
__global__ void finish(Out* out, int64_t size, const Total<SUM>* table, int64_t bins,
                       const Exponents* exponents, int64_t n, opframe::Verdict* overflow) {
  const Scale scale(exponents, n, bins);
  for (int64_t bin = opframe::thread_index(); bin < size; bin += opframe::thread_count()) {
    Out value = 0;
    if (bin < bins) {
      if constexpr (SUM == EXACT) value = from_wide<Out>(table[bin], scale, bin);
      else value = Out(table[bin]);
      if constexpr (SUM == COUNT64)
        if (overflow && uint64_t(value) != table[bin]) opframe::report(overflow, bin);
    }
    out[bin] = value;
  }
}
