// A team's select among keys that it holds in shared memory. A round counts the keys of a window in
// equal bins, and the bin that has the wanted rank becomes the window. The first window is the
// keys' own range, so no round is spent on bits that all of them share.
#pragma once

#include "row.cuh"
#include "team.cuh"

template <class K, int LANES> struct Held {
  using Team = ::Team<LANES>;
  using Window = ::Window<K, uint32_t>;
  static constexpr int OWN_BINS = 8, BYTES_AFTER_BINS = 16;  // as in teams.py

  uint32_t* bins;  // and a spare one, for keys outside them
  Bin<uint32_t>* found;
  Quad<K>* keys;
  K last;
  int quads;
  K least, greatest;  // of this member's keys
  int lasts;          // how many of them are `last`, once `range` has looked

  // Takes the start of the team's `bytes` of dynamic shared memory. The keys come last.
  __device__ Held(int bytes, K last) : last(last) {
    bins = reinterpret_cast<uint32_t*>(opframe::shared<char>() + Team::in_block() * bytes);
    found = reinterpret_cast<Bin<uint32_t>*>(bins + bin_count() + 1);
    keys = reinterpret_cast<Quad<K>*>(bins + bin_count() + BYTES_AFTER_BINS / 4);
    own_bins() = {};
    Team::sync();
  }

  __device__ static uint32_t bin_count() { return OWN_BINS * Team::size(); }
  __device__ opframe::Pack<uint32_t, OWN_BINS>& own_bins() const {
    return reinterpret_cast<opframe::Pack<uint32_t, OWN_BINS>*>(bins)[Team::member()];
  }

  // Holds `count` quads. read(q, batch) gets the quads q, q + Team::size() and so on. A member
  // reads back only the quads that it stored.
  template <int BATCH, class Read> __device__ __forceinline__ void fill(int count, Read read) {
    quads = count, least = last, greatest = 0, lasts = 0;
    for (int q = Team::member(); q < count; q += BATCH * Team::size()) {
      Quad<K> batch[BATCH];
      read(q, batch);
#pragma unroll
      for (int u = 0; u < BATCH; ++u) {
        if (q + u * Team::size() >= count) break;
        keys[q + u * Team::size()] = batch[u];
#pragma unroll
        for (const K key : batch[u].v) least = min(least, key), greatest = max(greatest, key);
      }
    }
  }

  // Holds `count` quads of a row: number quad_at(q) for each q.
  template <class T, class QuadAt>
  __device__ __forceinline__ void load(Row<T> row, Order<T> order, int count, QuadAt quad_at) {
    fill<4>(count, [&](int q, Quad<K>(&batch)[4]) {
      row.read(order, [&](int u) { return quad_at(q + u * Team::size()); }, batch);
    });
  }

  template <class T> __device__ __forceinline__ void load(Row<T> row, Order<T> order) {
    load(row, order, row.quads(), [](int q) { return q; });
  }

  __device__ K key(uint32_t slot) const { return reinterpret_cast<const K*>(keys)[slot]; }

  // Calls visit(key, slot) for this member's keys.
  template <class Visit> __device__ __forceinline__ void each(Visit visit) const {
#pragma unroll 2
    for (uint32_t q = Team::member(); q < quads; q += Team::size()) {
      const Quad<K> quad = keys[q];
#pragma unroll
      for (uint32_t j = 0; j < QUAD; ++j) visit(quad.v[j], q * QUAD + j);
    }
  }

  // The same for the few keys up to `high`, which are first marked in a word, with no branch.
  template <class Visit> __device__ __forceinline__ void each_up_to(K high, Visit visit) const {
    constexpr int BATCH = 32 / QUAD;
    for (uint32_t first = Team::member(); first < quads; first += BATCH * Team::size()) {
      uint32_t marks = 0;
#pragma unroll
      for (int u = 0; u < BATCH; ++u) {
        if (first + u * Team::size() >= quads) break;
        const Quad<K> quad = keys[first + u * Team::size()];
#pragma unroll
        for (int j = 0; j < QUAD; ++j) {
          if (quad.v[j] <= high) marks |= 1u << (u * QUAD + j);
        }
      }
      for (; marks; marks &= marks - 1) {
        const uint32_t mark = __ffs(marks) - 1;
        const uint32_t slot = (first + mark / QUAD * Team::size()) * QUAD + mark % QUAD;
        visit(key(slot), slot);
      }
    }
  }

  // The keys from the least up to the greatest of the members' `high`. It leaves out the last key,
  // which is what fills and masks a row, unless there is no other.
  __device__ __forceinline__ Window range(K high) {
    high = Team::max(high);
    if (Team::any(high == last)) {
      K past_last = 0;  // counted upwards from it, and round through zero
      each([&](K key, uint32_t) {
        past_last = max(past_last, K(key - last));
        lasts += key == last;
      });
      high = min(high, K(Team::max(past_last) + last));
    }
    return {Team::min(least), high, 0, uint32_t(quads * QUAD)};
  }

  __device__ __forceinline__ Window range() { return range(greatest); }

  // One round, among sort_key(key, slot). Returns false if `rank` lies past all the bins: their
  // keys then count as below.
  template <class V, class SortKey>
  __device__ __forceinline__ bool narrow(::Window<V, uint32_t>& window, uint32_t rank,
                                         SortKey sort_key) const {
    const Bins<V> cut(window.low, window.high, bin_count());
    each([&](K key, uint32_t slot) {
      atomicAdd(bins + uint32_t(min(cut.of(sort_key(key, slot)), V(bin_count()))), 1u);
    });
    Team::sync();
    const uint32_t total = Team::template find_bin<OWN_BINS>(bins, rank - window.below, found);
    if (rank - window.below >= total) {
      window.below += total;
      return false;
    }
    const Bin<uint32_t> bin = *found;
    window = {cut.first_key(bin.number), cut.last_key(bin.number), window.below + bin.before,
              bin.count};
    return true;
  }

  // Narrows a window around `rank` until it is one key wide, or enough(window).
  template <class Enough>
  __device__ __forceinline__ Window select(Window window, uint32_t rank, Enough enough) const {
    for (;;) {
      const uint32_t before = window.inside;
      if (!narrow(window, rank, [](K key, uint32_t) { return key; })) {
        window = {last, last, window.below, quads * QUAD - window.below};
      }
      const auto goes_on = [&] { return window.low < window.high && !enough(window); };
      // Keys that a round did not part are likely equal, which would take more rounds to show.
      if (Team::any(goes_on() && window.inside == before &&
                    window.high - window.low >= bin_count())) {
        tighten(window);
      }
      if (!Team::any(goes_on())) return window;
    }
  }

  // Moves a window's ends to the keys inside it.
  __device__ __forceinline__ void tighten(Window& window) const {
    K above_low = -1, below_high = -1;
    each([&](K key, uint32_t) {
      above_low = min(above_low, K(key - window.low));
      below_high = min(below_high, K(window.high - key));
    });
    window.low += Team::min(above_low);
    window.high -= Team::min(below_high);
  }

  struct Ranked {
    K key, next;
    uint32_t slot;
  };

  // The key at `rank`, the first slot from `first_slot` on that holds it and, if `with_next`, the
  // key at the next rank.
  __device__ __forceinline__ Ranked at_rank(Window window, uint32_t rank, uint32_t first_slot,
                                            bool with_next) const {
    window = select(window, rank, [](const Window& window) { return window.inside == 1; });
    const K low = window.low, span = window.high - low, past = window.high + 1;
    uint32_t first = -1;
    each([&](K key, uint32_t slot) {
      if (K(key - low) <= span) first = min(first, slot - first_slot);
    });
    first = Team::min(first) + first_slot;
    Ranked ranked{key(first), key(first), first};
    const bool next_is_outside = with_next && rank + 1 == window.below + window.inside;
    if (Team::any(next_is_outside)) {
      K gap = -1;
      each([&](K key, uint32_t) { gap = min(gap, K(key - past)); });
      gap = Team::min(gap);
      if (next_is_outside) ranked.next = past + gap;
    }
    return ranked;
  }
};
