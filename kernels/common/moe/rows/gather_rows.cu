// out[s] = the sum over j of weights[s, j] * y[slots[s, j]]. A thread keeps its part of the sum in
// registers and adds the rows in the order of j, so the result is rounded once and never varies.
#include "rows.cuh"

// Batch rows are loaded before any is added. The bounds keep enough threads resident to fill the
// memory bus.
template <typename T, typename W, typename Id, bool Aligned, int V, int Batch>
__global__ void __launch_bounds__(256, 4)
    gather_rows(const T* __restrict__ y, const Id* __restrict__ slots,
                const W* __restrict__ weights, T* __restrict__ out, int64_t tokens, int64_t k,
                int64_t rows, int64_t width, opframe::Verdict* bad_slot) {
  using Part = Slice<T, Aligned, V>;
  using Sum = opframe::accumulator_t<T>;
  constexpr int N = Part::N;
  Part::for_each(tokens, width, [&](int64_t token, Part part) {
    typename Part::Pack values[Batch][V];
    Sum sums[V * N] = {};
#pragma unroll 1
    for (int64_t i = token * k, end = i + k; i < end; i += Batch) {
      int64_t slot[Batch];
      Sum weight[Batch];
#pragma unroll
      for (int b = 0; b < Batch; ++b) {
        slot[b] = i + b < end ? int64_t(slots[i + b]) : -1;
        weight[b] = weights && i + b < end ? weight_as<T>(weights[i + b]) : Sum(1);
      }
#pragma unroll
      for (int b = 0; b < Batch; ++b) part.load(y, slot[b], values[b], is_row(slot[b], rows));
#pragma unroll
      for (int b = 0; b < Batch; ++b) {
        const Sum scale = is_row(slot[b], rows) ? weight[b] : Sum(0);
#pragma unroll
        for (int e = 0; e < V * N; ++e) sums[e] += scale * Sum(values[b][e / N].v[e % N]);
      }
    }
#pragma unroll
    for (int e = 0; e < V * N; ++e) values[0][e / N].v[e % N] = T(sums[e]);
    part.store(out, token, values[0]);
  });
  check_slots(slots, tokens * k, rows, bad_slot, [](Number<Id>) {});
}
