// A warp writes the coordinates of its tile's marked elements. Each lane keeps to one axis, so that
// its divisors stay in registers and the warp's stores are adjacent.
#include "../common/compact/tile.cuh"
#include "../common/compact/words.cuh"

// sizes[axis] is the number of elements in that axis and the later ones, and then comes a 1.
template <int BITS> struct Shape {
  Divisor<BITS> sizes[65];
};

// `out` is (rows, axes), or `transposed` (axes, rows).
template <int BITS>
__device__ __forceinline__ void write_tile(const Tile& tile, int64_t* __restrict__ out, int64_t rows,
                                           int axes, bool transposed, const Shape<BITS>& shape) {
  const int count = max(min(rows - tile.rank, int64_t(tile.count)), int64_t(0));
  if (count) tile.list();
  if (axes == 1) {
    for (int k = tile.lane; k < count; k += 32) out[tile.rank + k] = tile.marked(k);
  } else if (count) {
    const int across = transposed ? 1 : min(axes, 32), down = 32 / across;
    const int first = tile.lane / across, row_step = transposed ? 1 : axes;
    for (int axis = tile.lane % across; axis < axes && first < down; axis += across) {
      const Divisor<BITS> outer = shape.sizes[axis], inner = shape.sizes[axis + 1];
      int64_t* column = out + tile.rank * row_step + (transposed ? axis * rows : axis);
      for (int k = first; k < count; k += down) {
        typename Divisor<BITS>::Int position = tile.marked(k);
        outer.divide(position);
        column[k * row_step] = inner.divide(position);
      }
    }
  }
}

// If `padded`, rows past the last mark get -1.
template <int BITS>
__global__ void __launch_bounds__(TILE_THREADS)
    write_positions(Marks marks, int64_t* __restrict__ out, int64_t rows, int axes, bool transposed,
                    bool padded, const __grid_constant__ Shape<BITS> shape) {
  write_tile(Tile(marks), out, rows, axes, transposed, shape);
  if (!padded) return;
  const int parts = transposed ? axes : 1, width = transposed ? 1 : axes;
  const int64_t first = marks.total() * width + opframe::thread_index();
  for (int part = 0; part < parts; ++part) {
    for (int64_t i = first; i < rows * width; i += opframe::thread_count()) out[part * rows + i] = -1;
  }
}

template <class Word, bool COMPLEX>
__global__ void MARK_BOUNDS
    positions_at_once(Marks marks, int64_t* out, const Element<Word, COMPLEX>* x, Word nonzero,
                      int axes, const __grid_constant__ Shape<32> shape) {
  const Tile tile(marks, nonzero_word<Word, COMPLEX>(marks, x, nonzero));
  write_tile(tile, out, marks.n, axes, false, shape);
}
