// First launches that several ops share: mark what is not zero, or what differs from its neighbour.
#include "../layout.cuh"
#include "marks.cuh"

// Four bytes as four bits. A byte is zero if it has none of the bits that `nonzero` has in it.
__device__ __forceinline__ uint32_t marks_of_bytes(uint32_t bytes, uint32_t nonzero) {
  const uint32_t tops = ((bytes & 0x7f7f7f7f) + 0x7f7f7f7f | bytes & nonzero) & 0x80808080;
  return tops * 0x00204081 >> 28;
}

template <class Word> __device__ __forceinline__ Word any_bits(Word word) { return word; }
template <class Word> __device__ __forceinline__ Word any_bits(opframe::complex<Word> parts) {
  return parts.real | parts.imag;
}

// An element is a Word or two, and `nonzero` has all a Word's bits but a float's sign.
template <class Word, bool COMPLEX, int BITS>
__global__ void __launch_bounds__(MARK_THREADS, 3)
    mark_nonzero(Marks marks, const opframe::conditional_t<COMPLEX, opframe::complex<Word>, Word>* x,
                 Word nonzero, const __grid_constant__ Layout<BITS> layout) {
  if constexpr (sizeof(Word) == 1 && !BITS) {
    // Bytes are too narrow to load one by one, so where it can a thread reads its own word's 32.
    if (uint64_t(x) % 16 == 0 && (blockIdx.x + 1ll) * SPAN <= marks.n) {
      const auto pack = reinterpret_cast<const opframe::Pack<uint32_t, 8>*>(x)[opframe::thread_index()];
      uint32_t word = 0;
#pragma unroll
      for (int k = 0; k < 8; ++k) word |= marks_of_bytes(pack.v[k], nonzero * 0x01010101u) << 4 * k;
      return store_marks(marks, word);
    }
  }
  mark(
      marks, [&](int64_t i) { return x[layout.offset(i)]; },
      [&](auto element) { return (any_bits(element) & nonzero) != 0; });
}

// The first element is marked too.
template <class T>
__global__ void __launch_bounds__(MARK_THREADS, 3) mark_changes(Marks marks, const T* x) {
  struct Pair {
    opframe::conditional_t<sizeof(T) == 8, uint64_t, uint32_t> own, earlier;
  };
  using Bits = opframe::bits_t<T>;
  const Bits* bits = reinterpret_cast<const Bits*>(x);
  mark(
      marks, [&](int64_t i) { return Pair{bits[i], i ? bits[i - 1] : Bits(0)}; },
      [&](Pair pair) {
        return opframe::bit_cast<T>(Bits(pair.own)) != opframe::bit_cast<T>(Bits(pair.earlier));
      },
      true);
}
