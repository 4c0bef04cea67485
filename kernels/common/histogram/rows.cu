// Counts or weights of the ids in each row along an axis.
#include "../cursor.cuh"
#include "rows.cuh"

template <class T> __global__ void check_ids(const T* x, int64_t n, int64_t bins, opframe::Verdict* verdict) {
  IdOf<T> largest = 0;
  for_each_value(x, n, [&](T id, int64_t) { largest = max(largest, id_of(id)); });
  check_id(largest, bins, verdict);
}

// EXACT is for integer weights only. `verdict`, if any, hears of an id outside the bins, or is settled
// if they have been `checked`.
template <class T, class W, int SUM, class Out>
__global__ void __launch_bounds__(1024)
    count_in_rows(const T* x, const W* weights, const __grid_constant__ Rows rows, Out* out,
                  Total<SUM>* table, opframe::Verdict* verdict, bool checked) {
  if (checked) opframe::settle(verdict);
  const RowThread thread(rows);
  const RowBins<SUM> bins(thread);
  IdOf<T> largest = 0;
  if constexpr (is_weighted<SUM>) {
    constexpr int ITEMS = 4;
    const Scale scale(nullptr, 0, 0);
    Run<SUM, uint32_t> run;
    Crowd crowd;
    const auto add = [&](uint32_t id, Partial<SUM> term, bool) {
      const uint32_t place = bins.place_of(id);
      bool adds = place != NO_PLACE;
      if constexpr (SUM == FLOAT) adds = crowd.gather(place, term);
      if (adds) shared_add(bins.partial + place, term);
    };
    // Warps stay together, for the crowd's sake.
    const int64_t start = thread.part_start();
    const uint32_t size = thread.part_size();
    for (uint32_t done = 0; done < size; done += ITEMS * thread.lanes) {
      T ids[ITEMS] = {};
      W terms[ITEMS] = {};
      const auto position = [&](int u) { return done + u * thread.lanes + thread.lane; };
      const auto exists = [&](int u) { return thread.active && position(u) < size; };
#pragma unroll
      for (int u = 0; u < ITEMS; ++u) {
        const int64_t i = start + position(u) * rows.inner;
        if (exists(u)) ids[u] = x[i], terms[u] = weights[i];
      }
#pragma unroll
      for (int u = 0; u < ITEMS; ++u) {
        largest = max(largest, id_of(ids[u]));
        run.extend(exists(u) ? narrow<uint32_t>(ids[u]) : NO_ID<uint32_t>, terms[u], scale, add, SUM == FLOAT);
      }
    }
    add(run.id, run.sum, true);
  } else {
    thread.for_each(x, [&](T id, int64_t) {
      largest = max(largest, id_of(id));
      bins.count(narrow<uint32_t>(id));
    });
  }
  if (thread.window == 0 && !checked) check_id(largest, rows.bins, verdict);
  bins.close(out, table);
}

// Each id's place in the whole output, or -1 if it has none.
template <class T, class Flat, class Int>
__global__ void flatten_ids(const T* __restrict__ x, Flat* __restrict__ flat, Int size, Int length,
                            Int inner, int64_t bins, opframe::Verdict* verdict) {
  if (!opframe::thread_index()) check_id(id_of(x[0]), bins, verdict);  // No id fits no bins.
  IdOf<T> bad = 0;
  generate(flat, size, length, inner, [&](const Cursor<Int>& at, Int i) {
    const uint64_t id = as_signed(id_of(x[i]));
    if (id >= bins) bad = id;
    return id < bins ? Flat((at.outer * bins + id) * inner + at.column) : Flat(-1);
  });
  if (bad) check_id(bad, bins, verdict);
}
