// How a block of sort_few.cu places its tile of the ids. It has a cursor per expert that starts at
// the count of all earlier tiles, and sorts the tile a chunk at a time, so no rank depends on a race
// and `order` is written in runs.
#pragma once

#include "chunk.cuh"
#include "sort.cuh"

// The block calls visit(id, i) on the ids in [begin, end), with several loads in flight, and skips
// those that name no expert.
template <typename Id, bool OTHER, typename Visit>
__device__ __forceinline__ void for_each_expert_id(const Sort<Id, OTHER>& sort, int64_t begin,
                                                   int64_t end, Visit visit) {
  constexpr int Batch = 8;
  if (end > sort.n) end = sort.n;
  for (int64_t first = begin + threadIdx.x; first < end; first += Batch * kThreads) {
    Id id[Batch];
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      id[b] = first + b * kThreads < end ? sort.id(first + b * kThreads) : -1;
    }
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      if (sort.is_expert(id[b])) visit(id[b], first + b * kThreads);
    }
  }
}

// Gives the sorted tokens of the chunk at `begin` their slots, in `order` and, by origin, in
// memory.slots. An expert's tokens are one run: its first token shifts the expert's cursor so that
// cursor + place is a rank, and its last sets the cursor for the next chunk.
template <typename Id, bool OTHER, typename Word>
__device__ __forceinline__ void assign_slots(const Sort<Id, OTHER>& sort, int64_t begin,
                                             const Token (&held)[kHeld], int length,
                                             Word* cursors, const Word* starts,
                                             const Word* stops, ChunkMemory& memory) {
  bool first[kHeld], last[kHeld];
  Word rank[kHeld], start[kHeld], stop[kHeld];
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    const int place = place_of(t), expert = held[t].expert;
    first[t] = place < length && (place == 0 || memory.token(place - 1).expert != expert);
    last[t] = place < length && (place == length - 1 || memory.token(place + 1).expert != expert);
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
    stop[t] = expert < 0 ? 0 : stops[expert];
  }
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    if (place_of(t) >= length) break;
    const int64_t slot = start[t] + rank[t] < stop[t] ? int64_t(start[t] + rank[t]) : -1;
    memory.slot(held[t].origin) = slot;
    if (slot >= 0 && slot < sort.order_size) sort.order[slot] = begin + held[t].origin;
  }
  __syncthreads();  // the cursors have been read, and the slots written
#pragma unroll
  for (int t = 0; t < kHeld; ++t) {
    if (last[t]) cursors[held[t].expert] = rank[t] + 1;
  }
}

// A block places its tile. Expert e owns the slots from starts[e] up to stops[e].
template <typename Id, bool OTHER, typename Word>
__device__ __forceinline__ void place_tile(const Sort<Id, OTHER>& sort, int64_t tile,
                                           Word* cursors, const Word* starts, const Word* stops) {
  __shared__ ChunkMemory memory;
  const int bits = sort.experts > 1 ? 32 - __clz(int(sort.experts - 1)) : 0;
  const int64_t end = min((blockIdx.x + 1) * tile, sort.n);
  // A chunk's ids are on their way while the block writes out the chunk before.
  Id ids[kHeld], bad = -1;
  const auto fetch = [&](int64_t begin) {
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      ids[t] = begin + place_of(t) < end ? sort.id(begin + place_of(t)) : -1;
    }
  };
  fetch(blockIdx.x * tile);
  for (int64_t begin = blockIdx.x * tile; begin < end; begin += kChunk) {
    const int length = min(end - begin, int64_t(kChunk));
    int expert[kHeld];
    Token held[kHeld];
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      expert[t] = sort.is_expert(ids[t]) ? int(ids[t]) : -1;
      if (ids[t] != expert[t]) bad = ids[t];
      held[t] = {expert[t], place_of(t)};
    }
    const int sorted = sort_chunk(held, length, bits, memory);
    fetch(begin + kChunk);
    assign_slots(sort, begin, held, sorted, cursors, starts, stops, memory);
#pragma unroll
    for (int t = 0; t < kHeld; ++t) {
      if (place_of(t) >= length) break;
      const int64_t slot = expert[t] < 0 ? -1 : memory.slot(place_of(t));
      if (sort.slots) sort.slots[begin + place_of(t)] = slot;
      if (sort.kept_ids) sort.set_kept_id(begin + place_of(t), slot < 0 ? -1 : expert[t]);
    }
  }
  if (bad != -1) opframe::report(sort.bad_id, bad, sort.experts);
}
