// Each element of x gets out_grad at its rank among the marks, or zero. Where x was broadcast, it
// gets the sum over its copies, in float64 and in a fixed order.
#include "../common/compact/tile.cuh"
#include "../common/layout.cuh"
#include "../common/rounding.cuh"

__device__ inline void check_count(const Marks& marks, int64_t count, opframe::Verdict* verdict) {
  if (opframe::thread_index() == 0 && marks.total() != count) {
    opframe::report(verdict, marks.total(), count);
  }
}

template <class T>
__global__ void __launch_bounds__(TILE_THREADS)
    put_back(Marks marks, const T* __restrict__ out_grad, int64_t count, T* __restrict__ x_grad,
             opframe::Verdict* verdict) {
  Tile(marks).for_each_element(
      [&](int64_t, int64_t rank, bool marked) { return marked && rank < count ? out_grad[rank] : T{}; },
      [&](int64_t i, T grad) { x_grad[i] = grad; });
  check_count(marks, count, verdict);
}

// As cuda.py packs it. An element of x is `width` numbers. Each number's copies are shared out
// among `parts` groups of `lanes` adjacent threads.
struct Copies {
  int64_t numbers, width, copies, parts, lanes;
};

// With several parts, their sums go to `partial`, for sum_parts. An element's copy is at the sum of
// the two layouts' offsets, in the broadcast array.
template <class T, int BITS>
__global__ void __launch_bounds__(TILE_THREADS)
    sum_copies(Marks marks, const T* __restrict__ out_grad, int64_t count, Copies work,
               double* __restrict__ partial, T* __restrict__ x_grad, opframe::Verdict* verdict,
               const __grid_constant__ Layout<BITS> of_element,
               const __grid_constant__ Layout<BITS> of_copy) {
  const int lanes = work.lanes, lane = threadIdx.x & (lanes - 1), paired = work.width - 1;
  const int64_t group = opframe::thread_index() >> __popc(lanes - 1);
  const int64_t part = work.parts > 1 || group >= work.numbers ? group / work.numbers : 0;
  const int64_t number = group - part * work.numbers, first = of_element.offset(number >> paired);
  double sum = 0;
  if (part < work.parts) {
#pragma unroll 4
    for (int64_t copy = part * lanes + lane; copy < work.copies; copy += work.parts * lanes) {
      const int64_t i = first + of_copy.offset(copy), rank = marks.before(i);
      const bool marked = marks.has(i) && rank < count;
      sum += opframe::accumulator_t<T>(marked ? out_grad[rank << paired | number & paired] : T{});
    }
  }
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(0xffffffffu, sum, distance);
  }
  if (part < work.parts && lane == 0) {
    if (partial) partial[number * work.parts + part] = sum;
    else x_grad[number] = rounded<T>(sum);
  }
  check_count(marks, count, verdict);
}

// A warp to a number.
template <class T>
__global__ void __launch_bounds__(TILE_THREADS)
    sum_parts(const double* __restrict__ partial, Copies work, T* __restrict__ x_grad) {
  const int64_t number = opframe::thread_index() / 32;
  if (number >= work.numbers) return;
  double sum = 0;
#pragma unroll 8
  for (int part = threadIdx.x % 32; part < work.parts; part += 32) {
    sum += partial[number * work.parts + part];
  }
  sum = opframe::warp_sum(sum);
  if (threadIdx.x % 32 == 0) x_grad[number] = rounded<T>(sum);
}
