// What the two forms of the stable sort by expert share: its arguments and its outputs.
#pragma once

#include "../ids.cuh"

// One sort's arguments, as cuda.py packs them. Every pointer from `limits` to `kept_ids` may
// be null: each op passes what it has and takes what it needs. Id is int32 or int64, and with OTHER
// the ids themselves are of some other type.
template <typename Id, bool OTHER>
struct Sort {
  Integers ids;
  int64_t n, experts, capacity, align;
  Integers limits;     // a capacity for each expert
  Integers cum_count;  // what offsets[1:] must come to
  Id *counts, *offsets, *order;
  int64_t order_size;
  Id* slots;
  Integers kept_ids;  // the ids, with -1 for what is dropped
  opframe::Verdict *bad_id, *bad_size;

  __device__ Id id(int64_t i) const { return OTHER ? ids[i] : ids.as<Id>()[i]; }
  __device__ void set_kept_id(int64_t i, Id id) const {
    if constexpr (OTHER) kept_ids.set(i, id);
    else kept_ids.as<Id>()[i] = id;
  }
  __device__ bool is_expert(Id id) const { return uint64_t(int64_t(id)) < uint64_t(experts); }

  __device__ int64_t limit(int64_t expert) const { return limits ? limits[expert] : capacity; }

  // How many of an expert's `total` tokens are kept.
  __device__ int64_t kept(int64_t expert, int64_t total) const {
    return max(min(limit(expert), total), int64_t(0));
  }

  // The places that `count` tokens take, with their padding.
  template <typename Word> __device__ Word padded(Word count) const {
    return align == 1 ? count : (count + Word(align - 1)) / Word(align) * Word(align);
  }

  // Writes an expert's share of the outputs. The flag `reported`, which all callers share, keeps
  // the values of two reports from being mixed.
  __device__ void publish(int64_t expert, int64_t start, int64_t count, unsigned* reported) const {
    if (counts) counts[expert] = count;
    if (offsets && expert == 0) offsets[0] = 0;
    if (offsets) offsets[expert + 1] = start + padded(count);
    if (limits && limits[expert] < 0 && !atomicExch(reported, 1u)) {
      opframe::report(bad_size, limits[expert], expert);
    }
    if (cum_count && cum_count[expert] != start + count && !atomicExch(reported, 1u)) {
      opframe::report(bad_size, cum_count[expert], expert, start + count);
    }
  }

  // Pads `order` past its `total` places, and past each expert's tokens, with the whole grid.
  // `starts` and `stop_of(expert)` are used only if there is padding between experts.
  template <typename Word, typename Start, typename Stop>
  __device__ void pad_order(Word total, const Start* starts, Stop stop_of) const {
    const int64_t step = opframe::thread_count();
    for (int64_t i = total + opframe::thread_index(); i < order_size; i += step) order[i] = -1;
    for (int64_t i = opframe::thread_index(); i < experts * (align - 1); i += step) {
      const Word expert = Word(i) / Word(align - 1), past = Word(i) % Word(align - 1);
      const int64_t slot = int64_t(stop_of(expert)) + past;
      if (slot < int64_t(starts[expert + 1])) order[slot] = -1;
    }
  }
};
