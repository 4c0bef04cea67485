// First launches that several ops share: mark what is not zero, or what differs from its neighbour.
#include "words.cuh"

// Sixteen bytes as bits. A byte is zero if it has none of the bits that `nonzero` has in it.
__device__ __forceinline__ uint32_t marks_of_bytes(uint4 loaded, uint32_t nonzero) {
  const auto pack = opframe::bit_cast<opframe::Pack<uint32_t, 4>>(loaded);
  uint32_t bits = 0;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const uint32_t tops = ((pack.v[k] & 0x7f7f7f7f) + 0x7f7f7f7f | pack.v[k] & nonzero) & 0x80808080;
    bits |= tops * 0x00204081 >> 28 << 4 * k;
  }
  return bits;
}

// Bytes are too narrow to load one by one, so each thread reads the 64 of its own two words, in
// aligned packs. If x is not aligned, that takes a fifth pack and a shift.
__global__ void __launch_bounds__(MARK_THREADS / 2, 6)
    mark_nonzero_bytes(Marks marks, const uint8_t* x, uint8_t nonzero) {
  using Pack = uint4;
  const int64_t first = 64 * opframe::thread_index();
  const int skip = uint64_t(x) % 16;
  uint64_t bits = 0;
  if (first >= skip && first + 64 + (16 - skip) % 16 <= marks.n) {
    const Pack* from = reinterpret_cast<const Pack*>(x + first - skip);
    // Read as a stream, x leaves the cache first, and the marks stay for the second launch.
    const Pack packs[5] = {__ldcs(from), __ldcs(from + 1), __ldcs(from + 2), __ldcs(from + 3),
                           skip ? __ldcs(from + 4) : Pack{}};
    const auto of = [&](int k) { return uint64_t(marks_of_bytes(packs[k], nonzero * 0x01010101u)); };
    bits = of(0) | of(1) << 16 | of(2) << 32 | of(3) << 48;
    if (skip) bits = bits >> skip | of(4) << (64 - skip);
  } else if (first < marks.n) {
    const int length = min(marks.n - first, int64_t(64));
#pragma unroll 16
    for (int k = 0; k < 64; ++k) bits |= uint64_t(k < length && x[first + k] & nonzero) << k;
  }
  store_marks<2>(marks, {uint32_t(bits), uint32_t(bits >> 32)});
}

template <class Word, bool COMPLEX, int BITS>
__global__ void MARK_BOUNDS mark_nonzero(Marks marks, const Element<Word, COMPLEX>* x, Word nonzero,
                                         const __grid_constant__ Layout<BITS> layout) {
  store_marks<1>(marks, {nonzero_word<Word, COMPLEX>(marks, x, nonzero, layout)});
}

template <class T> __global__ void MARK_BOUNDS mark_changes(Marks marks, const T* x) {
  store_marks<1>(marks, {changes_word(marks, x)});
}
