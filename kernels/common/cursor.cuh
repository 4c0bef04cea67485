// Walk a contiguous (outer, rows, columns) array with no division per element: a position is kept
// as three coordinates, and steps are added to it with carries.
#pragma once

struct Cursor {
  int64_t outer, row, column;

  __device__ static Cursor at(int64_t flat, int64_t rows, int64_t columns) {
    const int64_t line = flat / columns, outer = line / rows;
    return {outer, line - outer * rows, flat - line * columns};
  }

  // `step` is the cursor at the distance to go.
  __device__ void advance(const Cursor& step, int64_t rows, int64_t columns) {
    column += step.column, row += step.row, outer += step.outer;
    if (column >= columns) column -= columns, ++row;
    if (row >= rows) row -= rows, ++outer;
  }
};

// out[flat] = value_at(cursor, flat) over the grid, in 16-byte stores. The array is not empty.
template <typename T, typename F>
__device__ __forceinline__ void generate(T* out, int64_t size, int64_t rows, int64_t columns,
                                         F value_at) {
  constexpr int N = 16 / sizeof(T);
  const int64_t unaligned = (0 - reinterpret_cast<uint64_t>(out)) % 16 / sizeof(T);
  const int64_t head = min(unaligned, size), body = (size - head) / N * N;
  const int64_t thread = opframe::thread_index(), stride = opframe::thread_count() * N;
  if (thread < size - body) {  // the few elements before and after the whole packs
    const int64_t flat = thread < head ? thread : thread + body;
    out[flat] = value_at(Cursor::at(flat, rows, columns), flat);
  }
  int64_t flat = head + thread * N;
  Cursor cursor = Cursor::at(flat, rows, columns);
  const Cursor step = Cursor::at(stride - (N - 1), rows, columns);
  for (; flat < head + body; flat += stride) {
    opframe::Pack<T, N> pack;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      pack.v[k] = value_at(cursor, flat + k);
      cursor.advance(k < N - 1 ? Cursor{0, 0, 1} : step, rows, columns);
    }
    *reinterpret_cast<opframe::Pack<T, N>*>(out + flat) = pack;
  }
}
