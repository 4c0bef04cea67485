// Along an axis, a slice starts a run if any of its elements differs from the one in the slice
// before. Every element is compared on its own, so the slices' shape does not matter.
#include "../common/cursor.cuh"

// x is (outer, length, inner), and `differs` starts as zeros.
template <typename T>
__global__ void compare_slices(const T* __restrict__ x, int64_t size, int64_t length, int64_t inner,
                               uint8_t* differs) {
  constexpr int BATCH = 4;
  if (opframe::thread_index() == 0) differs[0] = 1;
  const int64_t stride = opframe::thread_count(), first = inner + opframe::thread_index();
  const auto step = Cursor<int64_t>::at(stride, length, inner);
  auto cursor = Cursor<int64_t>::at(first, length, inner);
  for (int64_t flat = first; flat < size; flat += BATCH * stride) {
    bool unequal[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const int64_t i = flat + k * stride;
      unequal[k] = i < size && x[i] != x[i - inner];
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      // Reading first spares the many writes to one address; all of them write the same.
      if (unequal[k] && !differs[cursor.row]) differs[cursor.row] = 1;
      cursor.advance(step, length, inner);
    }
  }
}
