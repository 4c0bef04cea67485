// What the three kernels for long rows hand each other, in global memory. None of it needs zeroing.
//
// A dump is a hash table written out without its empty slots: entries (a key and its count) in slot
// order, and so nearly in hash order. Its index gives each slot's rank among the occupied ones.
#pragma once

#include "table.cuh"
#include "tally.cuh"

// What counting one part of a row came to.
struct Part {
  uint32_t dumps, entries;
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

// The search for the mode's last position.
struct Search {
  uint64_t end;       // one past the last position found so far
  uint64_t finished;  // blocks that are done looking
};

// Python packs this, in this order.
template <typename T>
struct Scratch {
  int64_t rows, length, inner, parts, part_dumps;
  uint64_t slots, seed;              // of the tables that are dumped
  Part* counted;                     // [rows, parts]
  Extent* extents;                   // [rows, part_dumps, parts]; size 0 where unused
  IndexWord* index;                  // [rows, part_dumps, parts, slots / 32]
  Bits<T>* keys;                     // [rows, length]
  uint32_t* counts;                  // [rows, length]
  Tally<Key<T>, uint64_t>* tallies;  // [rows, parts]: the best that each merging block saw
  Search* searches;                  // [rows]

  __device__ int64_t first_dump(int64_t row) const { return row * part_dumps * parts; }
};
