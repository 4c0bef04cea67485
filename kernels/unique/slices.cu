// Integer keys for slices. slices.py says what they are for.
#include "../common/cursor.cuh"
#include "outputs.cuh"

// x as groups.py's `Slices`, and as cuda_slices.py packs it.
template <typename Bits>
struct Slices {
  const Bits* x;
  int64_t length, columns, inner, digit;
  uint64_t base;
  Kind kind;

  __device__ int64_t size() const { return columns * digit; }

  // Up to 64 bits of a slice's elements, with zeros past their end.
  __device__ uint64_t read(int64_t row, int64_t first, int count) const {
    int64_t column = first ? first / digit : 0, outer = column ? column / inner : 0;
    int64_t place = column - outer * inner;
    uint64_t bits = 0;
    for (int used = first - column * digit; count && column < columns; ++column, used = 0) {
      const uint64_t own = key_of(x[(outer * length + row) * inner + place], kind) - base;
      const int taken = min(count, int(digit) - used);
      count -= taken;
      bits |= own << (64 - digit + used) >> (64 - taken) << count;
      if (++place == inner) place = 0, ++outer;
    }
    return bits;
  }
};

template <typename Bits>
__global__ void write_leading(Slices<Bits> slices, int bits, Indices keys) {
  const int64_t row = opframe::thread_index();
  if (row < slices.length) keys.set(row, slices.read(row, 0, bits));
}

// As cuda_slices.py packs it. `drawn` has a word for each group, and is zeros at first.
struct Pivots {
  Indices inverse;
  uint64_t* drawn;
  uint64_t shuffle, unshuffle;

  __device__ int64_t of(int64_t row) const { return drawn[inverse.get(row)] * unshuffle - 1; }
};

__global__ void draw_pivots(Pivots pivots, int64_t length) {
  for (int64_t row = opframe::thread_index(); row < length; row += opframe::thread_count()) {
    uint64_t* drawn = pivots.drawn + pivots.inverse.get(row);
    const uint64_t lot = (row + 1) * pivots.shuffle;
    if (lot > __ldcg(drawn)) atomicMax(drawn, lot);
  }
}

// `unlike` is zeros at first, and gets the complement of the first bit in which each slice differs
// from its pivot. Every element is compared on its own, so the slices' shape does not matter.
template <typename Bits, typename Int>
__global__ void compare_with_pivots(Slices<Bits> slices, Pivots pivots, uint64_t* unlike) {
  const Int length = slices.length, inner = slices.inner, size = slices.length * slices.columns;
  const Int stride = opframe::thread_count(), lane = threadIdx.x % 32;
  const auto step = Cursor<Int>::at(stride, length, inner);
  auto at = Cursor<Int>::at(opframe::thread_index(), length, inner);
  for (Int flat = opframe::thread_index(); flat - lane < size; flat += stride) {
    const int64_t row = at.row, pivot = pivots.of(row);
    int64_t bit = -1;
    if (flat < size && pivot != row) {
      const uint64_t own = key_of(slices.x[flat], slices.kind);
      const uint64_t other = key_of(slices.x[flat + (pivot - row) * int64_t(inner)], slices.kind);
      if (own != other) {
        const int64_t end = (int64_t(at.outer) * inner + at.column + 1) * slices.digit;
        bit = end - 64 + __clzll((own - slices.base) ^ (other - slices.base));
      } else if (slices.kind >= FLOAT && own == opframe::MAX_KEY<Bits>) {
        bit = slices.size() + __clzll(row ^ pivot);
      }
    }
    const bool earlier = bit >= 0 && ~uint64_t(bit) > __ldcg(unlike + row);
    if (__any_sync(0xffffffffu, earlier)) {
      // Of the lanes with one slice, the first has the earliest difference, unless it has only a NaN.
      const unsigned alike = __match_any_sync(0xffffffffu, earlier ? 2 * row + (bit < slices.size()) : -1);
      if (earlier && lane == __ffs(alike) - 1) atomicMax(unlike + row, ~uint64_t(bit));
    }
    at.advance(step, length, inner);
  }
}

// Turns each word of `unlike` into the slice's key, and tells the host if any differs.
template <typename Bits>
__global__ void write_splitting(Slices<Bits> slices, Indices inverse, int place_bits, int later_bits,
                                uint64_t* unlike, int64_t* any_differs) {
  bool differs = false;
  for (int64_t row = opframe::thread_index(); row < slices.length; row += opframe::thread_count()) {
    const int64_t bit = ~unlike[row], size = slices.size();
    uint64_t place = size + 64, later = 0;
    if (bit >= 0) {
      differs = true;
      const uint64_t rest = bit < size ? slices.read(row, bit, later_bits + 1)
                                       : uint64_t(row) << (bit - size) >> (63 - later_bits);
      // The earlier a slice leaves its pivot, the farther from it it sorts.
      place = rest >> later_bits ? 2 * place - bit : bit;
      later = rest & ((1ull << later_bits) - 1);
    }
    unlike[row] = (uint64_t(inverse.get(row)) << place_bits | place) << later_bits | later;
  }
  if (__syncthreads_or(differs) && threadIdx.x == 0) *any_differs = 1;
}
