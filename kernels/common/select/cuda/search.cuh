// What the blocks that share a long row know of each rank that they look for, between passes.
#pragma once

#include "team.cuh"
#include "wanted.cuh"

// As in ranks_in_grid.py.
constexpr int THREADS = 512, BINS = 2048, MAX_TARGETS = 8, SEARCH_BYTES = 1024;

using Block = Team<WHOLE_BLOCK>;

// What the next pass does for a rank: count its window's keys in bins, collect them, find the first
// position of its one key, or nothing.
enum Step : int { COUNT, COLLECT, LOCATE, REST };

template <class K> struct Target {
  Window<K, uint64_t> window;
  Place place;
  Step step;
  bool next_is_outside;  // the key at the next rank is needed, and lies past the window

  // What passes gather.
  uint32_t collected;
  K above_low, below_high;  // in counts after the first: how far the keys inside are from its ends
  K gap;                    // in the last: from just past the window to the next key,
  uint64_t first;           // and the first position inside

  // Bin 0 is the one for keys below the window, unless there can be none.
  __device__ Bins<K> bins() const {
    Bins<K> cut(window.low, window.high, BINS - 2);
    cut.base -= cut.base > 0;
    return cut;
  }
  __device__ static Target starting(Window<K, uint64_t> window, Place place, Step step,
                                    bool next_is_outside) {
    return {window, place, step, next_is_outside, 0, K(-1), K(-1), K(-1), uint64_t(-1)};
  }
};

template <class K> struct Search {
  uint32_t tickets, spans_done, passes_done;
  uint64_t lasts;
  Target<K> targets[MAX_TARGETS];
};
static_assert(sizeof(Search<uint64_t>) <= SEARCH_BYTES, "ranks_in_grid.py allocates that much");

// As ranks_in_grid.py packs it. There is a search for each row, and the rest for each target.
template <class K> struct Scratch {
  char* searches;
  uint64_t* bins;
  uint64_t* positions;
  K* keys;
  int64_t capacity;  // of `positions` and `keys`

  __device__ Search<K>& search(int64_t row) const {
    return *reinterpret_cast<Search<K>*>(searches + row * SEARCH_BYTES);
  }
};

// Gives a target its next window and step, from a pass's counts. Every thread of a block calls.
template <class T>
__device__ __forceinline__ void advance(Target<Key<T>>& stored, uint64_t* bins, int i,
                                        bool first_pass, uint64_t length, uint64_t lasts,
                                        uint64_t capacity, const Wanted<T>& wanted) {
  using K = Key<T>;
  __shared__ Bin<uint64_t> found;
  const Target<K> target = stored;
  const Place place = first_pass ? wanted.place(i, length, lasts) : target.place;
  const uint64_t rank = place.rank, others = length - lasts;
  Block::find_bin<BINS / THREADS>(bins, rank, &found);
  if (threadIdx.x) return;

  const K last = wanted.order().last;
  const Bins<K> cut = target.bins();
  Window<K, uint64_t> window{found.number ? cut.first_key(found.number) : K(0),
                             found.number < BINS - 1 ? cut.last_key(found.number) : last,
                             found.before, found.count};
  // Slots outside the row have the last key too, so no window has both that and others.
  if (rank >= others) window = {last, last, others, lasts};
  else if (window.high >= last) window.high = last - 1, window.inside = others - window.below;
  // The keys that were inside may lie closer together than a bin is wide, as equal ones do.
  const K least = target.window.low + target.above_low;
  const K greatest = target.window.high - target.below_high;
  if (!first_pass && greatest - least < window.high - window.low) {
    window = {least, greatest, target.window.below, target.window.inside};
  }
  const bool next_is_outside = wanted.needs_next(place) && rank + 1 == window.below + window.inside;
  Step step = window.inside <= capacity ? COLLECT : COUNT;
  if (window.low == window.high) step = wanted.indices || next_is_outside ? LOCATE : REST;
  stored = Target<K>::starting(window, place, step, next_is_outside);
}
