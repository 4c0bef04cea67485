// What the three kernels for long rows hand each other, in global memory.
//
// A dump is a hash table written out without its empty slots: keys and counts in slot order, and so
// nearly in hash order. Its index gives each slot's rank among the occupied ones.
#pragma once

#include "table.cuh"
#include "tally.cuh"

// One for each row, zeroed before the first kernel.
struct Progress {
  uint64_t dumps, entries;  // made so far; an entry is a key and its count in one dump
  uint64_t tops;            // how often the largest integer occurs, which no dump holds
  uint64_t end;             // one past the last position found so far of the mode
  uint64_t finished;        // blocks that are done looking for it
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

// Python packs this, in this order.
template <typename T>
struct Scratch {
  Tally<Key<T>, uint64_t>* tallies;  // [rows, parts]: the best of each share of the hashes
  Extent* extents;                   // [rows, most_dumps]
  IndexWord* index;                  // [rows, most_dumps, slots / 32]
  Bits<T>* keys;                     // [rows, length]
  uint32_t* counts;                  // [rows, length]
  int64_t rows, length, inner, parts, most_dumps;
  uint64_t slots, seed;  // of the tables that were dumped
};
