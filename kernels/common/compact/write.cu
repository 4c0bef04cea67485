// Second launches that several ops share: write the marked elements, or the runs that they start.
// Those that work `at_once` do the marking too.
#include "tile.cuh"
#include "words.cuh"

// With no x it writes the elements' positions.
template <class T, int BITS = 0>
__device__ __forceinline__ void write_marked(const Tile& tile, const T* __restrict__ x,
                                             T* __restrict__ out, const Layout<BITS>& layout = {}) {
  tile.list();
  const auto load = [&](int64_t i) {
    if constexpr (opframe::is_same<T, uint64_t>) return x ? x[layout.offset(i)] : T(i);
    else return x[layout.offset(i)];
  };
  tile.for_each_marked(load, [&](int64_t rank, T value) { out[rank] = value; });
}

template <class Index> __device__ __forceinline__ void write_index(const Tile& tile, Index* index) {
  tile.for_each_element([](int64_t, int64_t rank, bool starts) { return Index(rank + starts - 1); },
                        [&](int64_t i, Index run) { index[i] = run; });
}

template <class T, int BITS>
__global__ void __launch_bounds__(TILE_THREADS)
    write_selected(Marks marks, const T* __restrict__ x, T* __restrict__ out,
                   const __grid_constant__ Layout<BITS> layout) {
  write_marked(Tile(marks), x, out, layout);
}

template <class T>
__global__ void MARK_BOUNDS select_at_once(Marks marks, T* out, const T* x, const uint8_t* mask) {
  write_marked(Tile(marks, nonzero_word<uint8_t, false>(marks, mask, 0xff)), x, out);
}

// `firsts` gets each run's first element, `index` each element's run and `counts` each run's length.
// The last two may be null.
template <class T, class Index>
__global__ void __launch_bounds__(TILE_THREADS)
    write_runs(Marks marks, const T* __restrict__ x, T* __restrict__ firsts,
               Index* __restrict__ index, Index* __restrict__ counts) {
  const Tile tile(marks);
  write_marked(tile, x, firsts);
  if (counts) tile.for_each_length([&](int64_t rank, int64_t length) { counts[rank] = length; });
  if (index) write_index(tile, index);
}

template <class T, class Index>
__global__ void MARK_BOUNDS runs_at_once(Marks marks, T* firsts, const T* x, Index* index) {
  const Tile tile(marks, changes_word(marks, x));
  write_marked(tile, x, firsts);
  if (index) write_index(tile, index);
}
