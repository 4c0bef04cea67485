// What the radix sort moves. Word is an unsigned integer that holds every key and a row's length.
#pragma once

template <typename Word>
struct alignas(2 * sizeof(Word)) Item {
  Word key, position;
};

template <typename Word>
struct BareKey {
  Word key;
};

template <typename Word, bool POSITIONS>
using ItemOf = opframe::conditional_t<POSITIONS, Item<Word>, BareKey<Word>>;

template <bool POSITIONS, typename Word>
__device__ __forceinline__ ItemOf<Word, POSITIONS> make_item(Word key, int64_t position) {
  if constexpr (POSITIONS) return {key, Word(position)};
  else return {key};
}

// How many of `n` items, sorted by key, have a key below `key`.
template <typename Word>
__device__ __forceinline__ Word items_below(const Item<Word>* __restrict__ items, Word n, Word key) {
  Word below = 0;
  for (; n > 1; n -= n / 2) {
    if (items[below + n / 2].key < key) below += n / 2;
  }
  return below + (n && items[below].key < key);
}
