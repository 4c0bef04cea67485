// The largest id in x, which gives the number of bins or shows an id outside them. Ids are compared
// unsigned, so a negative one is the largest of all. Where the number of bins is a guess, the
// positions of the ids past them are listed, so that a few need not cost a second pass.
#pragma once

#include <opframe/block.cuh>

#include "../ids.cuh"

// What the blocks gather. It lies after the table, and is zeroed with it.
struct Summary {
  uint64_t largest, arrived, outliers;
  // For a kernel that zeroes the table itself. Both hold the key: once a block has taken on the
  // job, and once it is done.
  uint64_t claimed;
  opframe::Sealed zeroed;

  // The list of positions follows.
  __device__ int64_t* positions() { return reinterpret_cast<int64_t*>(this + 1); }
};

// What the host reads. `listed` is written only if the largest id is past the bins, and is 0 unless
// all the others were counted and the list is complete.
struct Answer {
  opframe::Sealed largest;
  volatile int64_t listed;
};

// How the host is told the largest id. It is all zero if the host is not waiting.
struct Reply {
  Summary* summary;
  Answer* answer;
  int64_t key, list_size;

  __device__ void send(int64_t largest, int64_t bins, int64_t listed) const {
    if (largest >= bins) answer->listed = listed, __threadfence_system();
    answer->largest.write(largest, key);
  }
};

// One thread's view of the ids that it has met.
template <class T> struct Largest {
  using Id = IdOf<T>;
  const T* x;
  const int64_t bins;
  const Reply reply;
  Id value, last_unlisted;
  bool zeroed = true;  // Whether the table and the summary are known to have been zeroed.

  __device__ Largest(const T* x, int64_t bins, const Reply& reply)
      : x(x), bins(bins), reply(reply), value(id_of(x[0])) {
    const bool lists = reply.list_size && !blockIdx.y;
    last_unlisted = lists ? Id(min(uint64_t(bins - 1), uint64_t(~Id(0)))) : ~Id(0);
  }

  // Only a block that is running can have claimed the job, so this ends in whatever order they start.
  __device__ __forceinline__ void await_zeros() {
    if (zeroed) return;
    reply.summary->zeroed.wait(reply.key);
    __threadfence();
    zeroed = true;
  }

  // Whether the ids of which `top` is the largest have to be shown to `list`.
  __device__ __forceinline__ bool meet(Id top) {
    value = max(value, top);
    return top > last_unlisted;
  }

  // Lists the outliers at the positions from `first` to `stop`, `step` apart.
  __device__ __forceinline__ void list(int64_t first, int64_t stop, int step = 1) {
    await_zeros();
#pragma unroll 1
    for (int64_t i = first; i < stop; i += step) {
      if (id_of(x[i]) <= last_unlisted) continue;
      const uint64_t place = atomicAdd(&reply.summary->outliers, uint64_t(1));
      if (place < reply.list_size) reply.summary->positions()[place] = i;
      else last_unlisted = ~Id(0);
    }
  }

  // Every thread of the block calls this. `verdict`, if any, hears of an id that is not below
  // `bins`. `known` is the same in every block, and no more than the largest id. If the host is
  // waiting, `value` becomes the block's largest.
  __device__ void publish(opframe::Verdict* verdict, Id known = 0) {
    if (blockIdx.y) return;
    check_id(value, bins, verdict);
    if (!reply.answer) return;
    const Id largest = value = opframe::block_max(value);
    if (threadIdx.x) return;
    // The upper half of `arrived` counts the blocks that passed `known`. If none did, no fence is due.
    Summary& summary = *reply.summary;
    const uint64_t ticket = 1 + (uint64_t(largest > known) << 32);
    if (largest > known) atomicMax(&summary.largest, uint64_t(largest)), __threadfence();
    const uint64_t arrived = atomicAdd(&summary.arrived, ticket) + ticket;
    if (uint32_t(arrived) < gridDim.x) return;
    if (arrived >> 32) __threadfence(), known = atomicMax(&summary.largest, uint64_t(0));
    const uint64_t outliers = as_signed(known) >= bins ? atomicAdd(&summary.outliers, uint64_t(0)) : 0;
    reply.send(as_signed(known), bins, outliers <= reply.list_size ? outliers : 0);
  }
};
