// out[s] = the sum over j of weights[s, j] * y[slots[s, j]]. A thread keeps its part of the sum in
// registers and adds the rows in the order of j, so the result is rounded once and never varies.
#include "rows.cuh"

template <typename T, typename W, typename Id, bool Aligned, int V>
__global__ void __launch_bounds__(256)
    gather_rows(const T* __restrict__ y, const Id* __restrict__ slots,
                const W* __restrict__ weights, T* __restrict__ out, int64_t tokens, int64_t k,
                int64_t rows, int64_t width, opframe::Verdict* bad_slot) {
  using Part = Slice<T, Aligned, V>;
  using Sum = opframe::accumulator_t<T>;
  constexpr int N = Part::N;
  Part::for_each(tokens, width, [&](int64_t token, Part part) {
    typename Part::Pack values[V];
    Sum sums[V * N] = {};
    for (int64_t i = token * k; i < (token + 1) * k; ++i) {
      const int64_t slot = slots[i];
      if (!is_row(slot, rows)) continue;
      part.load(y, slot, values);
      const Sum weight = weights ? weight_as<T>(weights[i]) : Sum(1);
#pragma unroll
      for (int e = 0; e < V * N; ++e) sums[e] += weight * Sum(values[e / N].v[e % N]);
    }
#pragma unroll
    for (int e = 0; e < V * N; ++e) values[e / N].v[e % N] = T(sums[e]);
    part.store(out, token, values);
  });
  check_slots(slots, tokens * k, rows, bad_slot, [](Id) {});
}
