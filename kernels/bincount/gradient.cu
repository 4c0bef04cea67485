// A weight's gradient is that of its bin.
#include "../common/cursor.cuh"
#include "../common/ids.cuh"

template <class T, class W, class Int>
__global__ void gather_bins(const T* __restrict__ x, const opframe::accumulator_t<W>* __restrict__ out_grad,
                            W* __restrict__ weights_grad, Int size, Int length, Int inner, Int bins,
                            opframe::Verdict* verdict) {
  IdOf<T> bad = 0;
  bool failed = false;
  generate(weights_grad, size, length, inner, [&](const Cursor<Int>& at, Int i) {
    const uint64_t id = as_signed(id_of(x[i]));
    if (id < uint64_t(bins)) return W(out_grad[(at.outer * bins + Int(id)) * inner + at.column]);
    bad = id, failed = true;
    return W(0.f);
  });
  if (failed) check_id(bad, bins, verdict);
}
