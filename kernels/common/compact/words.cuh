// What several ops mark. Each gives this thread's word, in a block of MARK_THREADS.
#pragma once

#include "../layout.cuh"
#include "marks.cuh"

// Such a block may have 64 registers a thread, and half of them hold what is being loaded.
#define MARK_BOUNDS __launch_bounds__(MARK_THREADS, 2)
constexpr int LOAD_REGISTERS = 32;

template <class Word, bool COMPLEX>
using Element = opframe::conditional_t<COMPLEX, opframe::complex<Word>, Word>;

// `nonzero` has all of a Word's bits but a float's sign.
template <class Word, bool COMPLEX, int BITS = 0>
__device__ __forceinline__ uint32_t nonzero_word(const Marks& marks, const Element<Word, COMPLEX>* x,
                                                 Word nonzero, const Layout<BITS>& layout = {}) {
  const auto test = [&](Element<Word, COMPLEX> element) {
    if constexpr (COMPLEX) return ((element.real | element.imag) & nonzero) != 0;
    else return (element & nonzero) != 0;
  };
  const auto load = [&](int64_t i) { return x[layout.offset(i)]; };
  return marked_word<LOAD_REGISTERS>(marks, load, test, false);
}

// The first element, and each that differs from the one before.
template <class T> __device__ __forceinline__ uint32_t changes_word(const Marks& marks, const T* x) {
  struct Pair {
    opframe::conditional_t<sizeof(T) == 8, uint64_t, uint32_t> own, earlier;
  };
  using Bits = opframe::bits_t<T>;
  const Bits* bits = reinterpret_cast<const Bits*>(x);
  const auto load = [&](int64_t i) { return Pair{bits[i], i ? bits[i - 1] : Bits(0)}; };
  const auto test = [](Pair pair) {
    return opframe::bit_cast<T>(Bits(pair.own)) != opframe::bit_cast<T>(Bits(pair.earlier));
  };
  return marked_word<LOAD_REGISTERS>(marks, load, test, true);
}
