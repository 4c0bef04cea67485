// Cells in global memory.
#pragma once

#include "terms.cuh"

// As cuda_table.py packs it. Only sums of floats have `tops` and `exponents`.
struct Table {
  uint64_t* words;  // [word][cell]
  uint32_t* tops;
  Exponents* exponents;
  int64_t cells, exponent_count;

  // Every lane of a warp calls.
  template <typename T>
  __device__ int common_top(int64_t length) const {
    return Scale<T>::common_top(exponents, exponent_count, length);
  }

  // Not by atomicAdd: in a kernel that may report an error, the compiler has its result sent back.
  template <typename Term>
  __device__ void join(uint32_t cell, const Term& term) const {
#pragma unroll
    for (int w = 0; w < Term::WORDS; ++w) {
      if (!term.words[w]) continue;
      uint64_t* word = words + w * cells + cell;
      if (Term::EXTREME) asm volatile("red.global.max.u64 [%0], %1;" ::"l"(word), "l"(term.words[w]));
      else asm volatile("red.global.add.u64 [%0], %1;" ::"l"(word), "l"(term.words[w]));
    }
  }

  template <typename Term>
  __device__ Term total(int64_t cell) const {
    Term term;
#pragma unroll
    for (int w = 0; w < Term::WORDS; ++w) term.words[w] = __ldcg(words + w * cells + cell);
    return term;
  }
};
