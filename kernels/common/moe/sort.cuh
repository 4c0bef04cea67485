// What the two forms of the stable counting sort share. The ids are cut into tiles, one to a block,
// and each block has a cursor per expert that starts at the count of all earlier tiles. Its warps
// move the cursors in turn, so a token's rank never depends on a race.
#pragma once

constexpr int kThreads = 1024;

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

  // Writes token i's share of the outputs; its slot is -1 if it is dropped.
  __device__ void place(int64_t i, Id id, int64_t slot) const {
    if (slots) slots[i] = Id(slot);
    if (kept_ids) kept_ids[i] = slot < 0 ? Id(-1) : id;
    if (slot >= 0 && slot < order_size) order[slot] = Id(i);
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

// A block places its tile, each warp taking 32 * Batch tokens at a time. Lanes with the same id
// find each other with a ballot per bit, and the first of them moves the cursor for all. Expert e
// owns the slots from starts[e] up to starts[e + 1].
template <typename Id, typename Size, typename Count>
__device__ __forceinline__ void place_tile(const Sort<Id, Size>& sort, int64_t tile, Count* cursors,
                                           const Count* starts) {
  constexpr int Batch = 4, PerWarp = 32 * Batch, PerBlock = kThreads * Batch;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, own = warp * PerWarp + lane;
  const int64_t end = min((blockIdx.x + 1) * tile, sort.n);
  Id bad = -1;
  for (int64_t begin = blockIdx.x * tile; begin < end; begin += PerBlock) {
    const int length = min(end - begin, int64_t(PerBlock));
    const bool busy = warp * PerWarp < length;
    int expert[Batch];
    unsigned peers[Batch];
    Count first[Batch] = {};
    if (busy) {
      Id id[Batch];
#pragma unroll
      for (int b = 0; b < Batch; ++b) {
        id[b] = own + 32 * b < length ? sort.ids[begin + own + 32 * b] : -1;
      }
#pragma unroll
      for (int b = 0; b < Batch; ++b) {
        expert[b] = sort.is_expert(id[b]) ? int(id[b]) : -1;
        if (id[b] != expert[b]) bad = id[b];
        peers[b] = __ballot_sync(0xffffffffu, expert[b] >= 0);
      }
      for (unsigned bit = 1; bit < unsigned(sort.experts); bit *= 2) {
#pragma unroll
        for (int b = 0; b < Batch; ++b) {
          const bool set = expert[b] & bit;
          const unsigned with_bit = __ballot_sync(0xffffffffu, set);
          peers[b] &= set ? with_bit : ~with_bit;
        }
      }
    }

    const int turns = (length + PerWarp - 1) / PerWarp;
    for (int turn = 0; turn < turns; ++turn) {
      if (turn == warp) {
#pragma unroll
        for (int b = 0; b < Batch; ++b) {
          if (expert[b] >= 0 && (peers[b] & ((1u << lane) - 1)) == 0) {
            first[b] = atomicAdd(cursors + expert[b], Count(__popc(peers[b])));
          }
          __syncwarp();  // these tokens move the cursors before the next 32 do
        }
      }
      __syncthreads();  // this warp moves the cursors before the next does
    }
    if (!busy) continue;

    int64_t slot[Batch];
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      const Count start = expert[b] >= 0 ? starts[expert[b]] : 0;
      const Count stop = expert[b] >= 0 ? starts[expert[b] + 1] : 0;
      const Count wanted = start + __shfl_sync(0xffffffffu, first[b], (__ffs(peers[b]) - 1) & 31) +
                           __popc(peers[b] & ((1u << lane) - 1));
      slot[b] = wanted < stop ? int64_t(wanted) : -1;
    }
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      if (own + 32 * b < length) sort.place(begin + own + 32 * b, expert[b], slot[b]);
    }
  }
  if (bad != -1) opframe::report(sort.bad_id, bad, sort.experts);
  sort.pad_order(starts[sort.experts]);
}
