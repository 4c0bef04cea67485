// Each element of x looks up its segment's gradient. A first pass checks the ids and, for a mean,
// measures the segments: each gets its end added and its start taken away.
#include "../common/cursor.cuh"
#include "../common/segments/pools.cuh"

template <typename Id>
__global__ void measure_segments(const Id* __restrict__ ids, int64_t length, int64_t segments,
                                 uint64_t* counts, opframe::Verdict* bad_id) {
  for (int64_t row = opframe::thread_index(); row < length; row += opframe::thread_count()) {
    const int64_t id = ids[row], before = row > 0 ? ids[row - 1] : -1;
    if (id < 0 || id < before || id >= segments) return opframe::report(bad_id, id, segments);
    if (!counts) continue;
    if (id != before) atomicAdd(counts + id, uint64_t(-row));
    if (row + 1 == length || ids[row + 1] != id) atomicAdd(counts + id, uint64_t(row + 1));
  }
}

template <typename T, typename Id, int POOL, typename Int>
__global__ void spread_gradient(const T* __restrict__ x, const Id* __restrict__ ids,
                                const T* __restrict__ out, const T* __restrict__ out_grad,
                                const int64_t* __restrict__ counts, T* __restrict__ x_grad,
                                Int length, int64_t segments, Int width) {
  generate(x_grad, length * width, length, width, [=](const Cursor<Int>& at, Int flat) {
    const int64_t id = ids[at.row];
    if (id < 0 || id >= segments) return T(0.0f);
    const Int source = Int(id) * width + at.column;
    const T gradient = out_grad[source];
    if (POOL == MEAN) return narrow<T>(widen(gradient) / counts[id]);
    return POOL == SUM || x[flat] == out[source] ? gradient : T(0.0f);
  });
}
