// Walk a contiguous (outer, rows, columns) array with no division per element: a position is kept
// as three coordinates, and steps are added to it with carries.
#pragma once

// 32-bit coordinates take half the instructions; they serve arrays of under 2^31 elements.
template <typename Int>
struct Cursor {
  Int outer, row, column;

  __device__ static Cursor at(Int flat, Int rows, Int columns) {
    const Int line = flat / columns, outer = line / rows;
    return {outer, line - outer * rows, flat - line * columns};
  }

  // `step` is the cursor at the distance to go.
  __device__ void advance(const Cursor& step, Int rows, Int columns) {
    column += step.column, row += step.row, outer += step.outer;
    if (column >= columns) column -= columns, ++row;
    if (row >= rows) row -= rows, ++outer;
  }
};

// out[flat] = value_at(cursor, flat) over the grid, in 16-byte stores. The array is not empty.
template <typename T, typename Int, typename F>
__device__ __forceinline__ void generate(T* out, Int size, Int rows, Int columns, F value_at) {
  using Position = Cursor<Int>;
  constexpr int N = 16 / sizeof(T);
  const Int unaligned = (0 - reinterpret_cast<uint64_t>(out)) % 16 / sizeof(T);
  const Int head = min(unaligned, size), body = (size - head) / N * N;
  const Int thread = opframe::thread_index(), stride = opframe::thread_count() * N;
  if (thread < size - body) {  // the few elements before and after the whole packs
    const Int flat = thread < head ? thread : thread + body;
    out[flat] = value_at(Position::at(flat, rows, columns), flat);
  }
  Int flat = head + thread * N;
  Position cursor = Position::at(flat, rows, columns);
  const Position step = Position::at(stride - (N - 1), rows, columns);
  for (; flat < head + body; flat += stride) {
    opframe::Pack<T, N> pack;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      pack.v[k] = value_at(cursor, flat + k);
      cursor.advance(k < N - 1 ? Position{0, 0, 1} : step, rows, columns);
    }
    *reinterpret_cast<opframe::Pack<T, N>*>(out + flat) = pack;
  }
}
