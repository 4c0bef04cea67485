// Each V elements of the gradient look up their slot's, and threads share out the output evenly.
#include "../../cursor.cuh"
#include "../pools.cuh"
#include "../routes.cuh"

// routes.width and `size` count packs of V.
template <typename T, typename Id, int POOL, int V, typename Int>
__global__ void spread_gradient(Routes<Id> routes, const opframe::Pack<T, V>* __restrict__ values,
                                const opframe::Pack<T, V>* __restrict__ out,
                                const opframe::Pack<T, V>* __restrict__ out_grad,
                                const int64_t* __restrict__ counts, double alpha,
                                opframe::Pack<T, V>* __restrict__ values_grad, Int size) {
  using Row = opframe::Pack<T, V>;
  const Id* __restrict__ ids = routes.ids;
  const Int length = routes.length, slots = routes.slots, width = routes.width;
  Int bad_row = length;
  generate(values_grad, size, length, width, [&](const Cursor<Int>& at, Int flat) {
    const uint64_t slot = routes.slot_of(ids[at.row]);
    if (slot >= slots) return bad_row = at.row, Row{};
    const Int source = (at.outer * slots + Int(slot)) * width + at.column;
    Row gradient = out_grad[source];
    if constexpr (POOL == MEAN) {
      const double count = counts[slot];
      for (T& part : gradient.v) part = narrow<T>(widen(part) / count);
    } else if constexpr (POOL == SUM) {
      if (alpha == 1) return gradient;
      for (T& part : gradient.v) part = narrow<T>(widen(part) * alpha);
    } else {
      const Row own = values[flat], best = out[source];
      for (int k = 0; k < V; ++k) gradient.v[k] = own.v[k] == best.v[k] ? gradient.v[k] : T(0.0f);
    }
    return gradient;
  });
  if (bad_row < length) routes.report(ids[bad_row]);
}
