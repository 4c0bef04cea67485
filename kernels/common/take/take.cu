// out[o, j, :] = x[o, index[j], :]. Rows move as units of up to 16 bytes, whatever their dtype, and
// threads share out the output evenly. With no index, each x[o, 0, :] is repeated.
#include "../cursor.cuh"

template <int BYTES>
using Unit = opframe::Pack<opframe::conditional_t<BYTES < 4, uint8_t, uint32_t>,
                           BYTES < 4 ? BYTES : BYTES / 4>;

template <int BYTES, typename Int, bool INDEXED>
__global__ void take(const Unit<BYTES>* __restrict__ x, const int64_t* __restrict__ index,
                     Unit<BYTES>* __restrict__ out, Int size, Int length, Int rows, Int width) {
  generate(out, size, rows, width, [=](const Cursor<Int>& at, Int) {
    const Int row = INDEXED ? at.outer * length + Int(index[at.row]) : at.outer;
    return x[row * width + at.column];
  });
}
