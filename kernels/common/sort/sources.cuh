// What the first pass of a sort reads, and how it makes items of that.
#pragma once

#include "items.cuh"
#include "kinds.cuh"

enum Holds : int { ITEMS, VALUES, IDS };  // as in cuda.py

// As cuda.py packs it. `Bits` is as wide as a value or an id.
template <typename Word, bool POSITIONS, int HOLDS, typename Bits>
struct Source {
  using Made = ItemOf<Word, POSITIONS>;
  using Element = opframe::conditional_t<HOLDS == ITEMS, Made, Bits>;

  const Element* elements;
  Kind kind;
  int from_end;    // of values: descending; of ids: a negative one counts from the end
  uint64_t bound;  // of values: what to take off each key; of ids: the number of groups
  opframe::Verdict* verdict;  // hears of ids out of range and is settled, unless null

  __device__ Made item(Element element, int64_t position) const {
    if constexpr (HOLDS == ITEMS) {
      return element;
    } else if constexpr (HOLDS == VALUES) {
      const Word key = Word(key_of(element, kind)) - Word(bound);
      return make_item<POSITIONS>(from_end ? Word(~key) : key, position);
    } else {
      const int64_t id = widened(element);
      const uint64_t group = id < 0 && from_end ? id + bound : id;
      return make_item<POSITIONS>(Word(min(group, bound)), position);
    }
  }

  // Reports an id out of range among a thread's elements, of which number i exists if 32 * i < left.
  template <int HELD>
  __device__ void check(const Element (&read)[HELD], int left) const {
    if constexpr (HOLDS == IDS) {
      bool found = false;
      Element bad = 0;
#pragma unroll
      for (int i = 0; i < HELD; ++i) {
        if (32 * i < left && item(read[i], 0).key == Word(bound)) found = true, bad = read[i];
      }
      if (!found || !verdict) return;
      opframe::report(verdict, widened(bad), bound);
      __threadfence_system();
    }
  }

  // Once every id is checked, the host need not wait for the rest of the sort.
  __device__ void settle() const {
    if (HOLDS == IDS && verdict) opframe::settle(verdict);
  }

 private:
  __device__ int64_t widened(Bits id) const {
    if constexpr (sizeof(Bits) == 8) return id;
    else return kind == SIGNED ? int64_t(id ^ SIGN_BIT<Bits>) - int64_t(SIGN_BIT<Bits>) : id;
  }
};
