// Second launches that several ops share: write the marked elements, or the runs that they start.
#include "../layout.cuh"
#include "tile.cuh"

template <class T, int BITS>
__global__ void __launch_bounds__(TILE_THREADS)
    write_selected(Marks marks, const T* __restrict__ x, T* __restrict__ out,
                   const __grid_constant__ Layout<BITS> layout) {
  const Tile tile(marks);
  tile.list();
  tile.for_each_marked([&](int64_t i) { return x[layout.offset(i)]; },
                       [&](int64_t rank, T value) { out[rank] = value; });
}

// `firsts` gets each run's first element of x, or with no x its position. `index` gets each
// element's run and `counts` each run's length; either may be null.
template <class T, class Index>
__global__ void __launch_bounds__(TILE_THREADS)
    write_runs(Marks marks, const T* __restrict__ x, T* __restrict__ firsts,
               Index* __restrict__ index, Index* __restrict__ counts) {
  const Tile tile(marks);
  tile.list();
  tile.for_each_marked([&](int64_t i) { return x ? x[i] : T(i); },
                       [&](int64_t rank, T value) { firsts[rank] = value; });
  if (counts) tile.for_each_length([&](int64_t rank, int64_t length) { counts[rank] = length; });
  if (!index) return;
  tile.for_each_element([](int64_t, int64_t rank, bool starts) { return Index(rank + starts - 1); },
                        [&](int64_t i, Index run) { index[i] = run; });
}
