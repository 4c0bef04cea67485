// What the two forms of the stable counting sort share. The ids are cut into tiles, one to a block,
// and each block has a cursor per expert that starts at the count of all earlier tiles. It sorts
// its tile a chunk at a time, so no rank depends on a race and `order` is written in runs.
#pragma once

#include "chunk.cuh"

// One sort's arguments, as sort_cuda.py packs them. Every pointer from `limits` to `kept_ids` may
// be null: each op passes what it has and takes what it needs.
template <typename Id, typename Size>
struct Sort {
  const Id* ids;
  int64_t n, experts, capacity;
  const Size* limits;     // a capacity for each expert
  const Size* cum_count;  // what offsets[1:] must come to
  Id *counts, *offsets, *order;
  int64_t order_size;
  Id* slots;
  Id* kept_ids;  // the ids, with -1 for what is dropped
  opframe::Verdict *bad_id, *bad_size;

  __device__ bool is_expert(Id id) const { return uint64_t(int64_t(id)) < uint64_t(experts); }

  // How many of an expert's `total` tokens are kept.
  __device__ int64_t kept(int64_t expert, int64_t total) const {
    const int64_t limit = limits ? int64_t(limits[expert]) : capacity;
    return limit < 0 ? 0 : limit < total ? limit : total;
  }

  // Writes an expert's share of the outputs. The flag `reported`, which all callers share, keeps
  // the values of two reports from being mixed.
  __device__ void publish(int64_t expert, int64_t start, int64_t count, unsigned* reported) const {
    if (counts) counts[expert] = Id(count);
    if (offsets && expert == 0) offsets[0] = 0;
    if (offsets) offsets[expert + 1] = Id(start + count);
    if (limits && limits[expert] < 0 && !atomicExch(reported, 1u)) {
      opframe::report(bad_size, limits[expert], expert);
    }
    if (cum_count && cum_count[expert] != start + count && !atomicExch(reported, 1u)) {
      opframe::report(bad_size, cum_count[expert], expert, start + count);
    }
  }

  // Pads `order` past the last kept token, with the whole grid.
  __device__ void pad_order(int64_t total) const {
    const int64_t step = opframe::thread_count();
    for (int64_t i = total + opframe::thread_index(); i < order_size; i += step) order[i] = -1;
  }
};

// Calls visit(id, i) on ids[first], ids[first + step], ... below `end`, with several loads in
// flight, and skips those that name no expert.
template <typename Id, typename Size, typename Visit>
__device__ __forceinline__ void for_each_expert_id(const Sort<Id, Size>& sort, int64_t first,
                                                   int64_t end, int step, Visit visit) {
  constexpr int Batch = 8;
  if (end > sort.n) end = sort.n;
  for (; first < end; first += Batch * step) {
    Id id[Batch];
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      id[b] = first + b * step < end ? sort.ids[first + b * step] : -1;
    }
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      if (sort.is_expert(id[b])) visit(id[b], first + b * step);
    }
  }
}

// Gives the sorted tokens of the chunk at `begin` their slots, in `order` and, by origin, in
// memory.slots. An expert's tokens are one run: its first token shifts the expert's cursor so that
// cursor + place is a rank, and its last sets the cursor for the next chunk.
template <typename Id, typename Size, typename Count>
__device__ __forceinline__ void assign_slots(const Sort<Id, Size>& sort, int64_t begin,
                                             const Token (&held)[kHeld], int length, Count* cursors,
                                             const Count* starts, ChunkMemory& memory) {
  bool first[kHeld], last[kHeld];
  Count rank[kHeld], start[kHeld], stop[kHeld];
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    const int place = place_of(t), expert = held[t].expert;
    first[t] = place < length && (place == 0 || memory.tokens[place - 1].expert != expert);
    last[t] = place < length && (place == length - 1 || memory.tokens[place + 1].expert != expert);
    rank[t] = first[t] ? cursors[expert] : 0;
  }
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    if (first[t]) cursors[held[t].expert] = rank[t] - place_of(t);
  }
  __syncthreads();  // the cursors are shifted, and the memory is free
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    const int expert = held[t].expert;
    rank[t] = expert < 0 ? 0 : cursors[expert] + place_of(t);
    start[t] = expert < 0 ? 0 : starts[expert];
    stop[t] = expert < 0 ? 0 : starts[expert + 1];
  }
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    if (place_of(t) >= length) break;
    const int64_t slot = start[t] + rank[t] < stop[t] ? int64_t(start[t] + rank[t]) : -1;
    memory.slots[held[t].origin] = slot;
    if (slot >= 0 && slot < sort.order_size) sort.order[slot] = Id(begin + held[t].origin);
  }
  __syncthreads();  // the cursors have been read, and the slots written
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    if (last[t]) cursors[held[t].expert] = rank[t] + 1;
  }
}

// A block places its tile. Expert e owns the slots from starts[e] up to starts[e + 1].
template <typename Id, typename Size, typename Count>
__device__ __forceinline__ void place_tile(const Sort<Id, Size>& sort, int64_t tile, Count* cursors,
                                           const Count* starts) {
  __shared__ ChunkMemory memory;
  const int bits = sort.experts > 1 ? 32 - __clz(int(sort.experts - 1)) : 0;
  const int64_t end = min((blockIdx.x + 1) * tile, sort.n);
  Id bad = -1;
  for (int64_t begin = blockIdx.x * tile; begin < end; begin += kChunk) {
    const int length = min(end - begin, int64_t(kChunk));
    int expert[kHeld];
    Token held[kHeld];
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      const Id id = place_of(t) < length ? sort.ids[begin + place_of(t)] : -1;
      expert[t] = sort.is_expert(id) ? int(id) : -1;
      if (id != expert[t]) bad = id;
      held[t] = {expert[t], place_of(t)};
    }
    const int sorted = sort_chunk(held, length, bits, memory);
    assign_slots(sort, begin, held, sorted, cursors, starts, memory);
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      if (place_of(t) >= length) break;
      const int64_t slot = expert[t] < 0 ? -1 : memory.slots[place_of(t)];
      if (sort.slots) sort.slots[begin + place_of(t)] = Id(slot);
      if (sort.kept_ids) sort.kept_ids[begin + place_of(t)] = slot < 0 ? -1 : expert[t];
    }
  }
  if (bad != -1) opframe::report(sort.bad_id, bad, sort.experts);
  sort.pad_order(starts[sort.experts]);
}
