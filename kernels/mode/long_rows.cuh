// What the three kernels for long rows hand each other, in global memory. None of it needs zeroing.
//
// A dump is a hash table written out without its empty slots: entries (a key and its count) in slot
// order, and so nearly in hash order. Its index gives each slot's rank among the occupied ones.
#pragma once

#include "table.cuh"
#include "tally.cuh"

// A key in as many bytes as its value.
template <typename T>
using StoredKey = opframe::conditional_t<sizeof(T) == 1, int8_t,
                                         opframe::conditional_t<sizeof(T) == 2, int16_t, Key<T>>>;

// What counting one part of a row came to.
struct Part {
  uint32_t dumps;  // none if the part is the whole row and fitted its table: its tally is written
  uint32_t entries;
  uint64_t tops;  // how often the largest integer occurs, which no dump holds
};

struct Extent {
  int64_t first, size;  // of a dump, in Scratch::keys and Scratch::counts
};

// The index of 32 slots.
struct alignas(8) IndexWord {
  uint32_t occupied;  // a bit for each
  uint32_t before;    // the number of occupied slots before them

  __device__ uint32_t rank(uint32_t bit) const {
    return before + __popc(occupied & ((1u << bit) - 1));
  }
};

// One row's dumps.
struct Dumps {
  Extent* extents;
  IndexWord* index;
  int64_t capacity;

  // A word of every dump lies together, since a merge reads the same word of them all.
  __device__ IndexWord& index_word(uint32_t dump, uint32_t word) const {
    return index[word * capacity + dump];
  }
};

// The search for the mode's last position.
struct Search {
  uint64_t end;       // one past the last position found so far
  uint64_t finished;  // blocks that are done looking
};

// Python packs this, in this order.
template <typename T>
struct Scratch {
  int64_t rows, length, inner, parts, part_dumps, mergers;
  uint64_t slots, seed;              // of the tables that are dumped
  Part* counted;                     // [rows, parts]
  Extent* extents;                   // [rows, part_dumps, parts]; size 0 where unused
  IndexWord* index;                  // [rows, slots / 32, part_dumps, parts]
  StoredKey<T>* keys;                // [rows, parts, most entries from a part]
  uint32_t* counts;                  // the same
  Tally<T, uint64_t>* tallies;       // [rows, mergers]: the best that each merging block saw
  Search* searches;                  // [rows]

  __device__ Dumps dumps_of(int64_t row) const {
    const int64_t capacity = part_dumps * parts;
    return {extents + row * capacity, index + row * capacity * (slots / 32), capacity};
  }
};
