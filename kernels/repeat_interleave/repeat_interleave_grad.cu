// With few repeats, each element of the gradient simply adds up its own copies.
#include "../common/cursor.cuh"
#include "../common/segments/pools.cuh"

template <typename T, typename Int>
__global__ void add_copies(const T* __restrict__ out_grad, T* __restrict__ x_grad, Int size,
                           Int repeats, Int inner) {
  generate(x_grad, size, Int(1), inner, [=](const Cursor<Int>& at, Int) {
    const T* copies = out_grad + at.outer * repeats * inner + at.column;
    double sum = 0;
#pragma unroll 4
    for (Int copy = 0; copy < repeats; ++copy) sum += widen(copies[copy * inner]);
    return narrow<T>(sum);
  });
}
