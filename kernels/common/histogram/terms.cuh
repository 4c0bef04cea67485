// What a histogram adds up, and the walk over its input that its algorithms share.
#pragma once
#include "../stream.cuh"
#include "exact.cuh"
#include "largest.cuh"
#include "scatter.cuh"

// How a bin is accumulated. launch.py has the same numbers.
enum Sum { COUNT32, COUNT64, FLOAT, EXACT };
template <int SUM> constexpr bool is_weighted = SUM == FLOAT || SUM == EXACT;

// A bin in shared memory, and in the table. A block counts fewer than 2^32 elements.
template <int SUM>
using Partial = opframe::conditional_t<SUM == EXACT, Wide,
                                       opframe::conditional_t<SUM == FLOAT, double, uint32_t>>;
template <int SUM> using Total = opframe::conditional_t<SUM == COUNT64, uint64_t, Partial<SUM>>;

// In a kernel that has a fence, atomicAdd fetches the old value even if nothing uses it.
__device__ __forceinline__ void table_add(uint32_t* bin, uint32_t term) {
  asm volatile("red.global.add.u32 [%0], %1;" ::"l"(bin), "r"(term) : "memory");
}
__device__ __forceinline__ void table_add(uint64_t* bin, uint64_t term) {
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(bin), "l"(term) : "memory");
}
__device__ __forceinline__ void table_add(double* bin, double term) {
  asm volatile("red.global.add.f64 [%0], %1;" ::"l"(bin), "d"(term) : "memory");
}

template <class Bin> __device__ __forceinline__ void shared_add(Bin* bin, Bin term) {
  atomicAdd(bin, term);
}

// Adds 1 to a bin in shared memory, if `wanted`. A counter that nobody reads is quicker than a branch.
__device__ __forceinline__ void shared_count(uint32_t* bin, bool wanted) {
  __shared__ uint32_t unwanted;
  atomicAdd(wanted ? bin : &unwanted, 1u);
}

// Sums a run of one id in a register, because 64-bit atomics on one address take turns.
template <int SUM, class Id> struct Run {
  Id id = NO_ID<Id>;
  Partial<SUM> sum{};

  // Calls add(id, sum, carefully) if the run ends here. To add `carefully` a warp stays together, so
  // the other lanes then call it with NO_ID.
  template <class W, class Add>
  __device__ __forceinline__ void extend(Id next, W weight, const Scale& scale, Add add, bool carefully) {
    Partial<SUM> term;
    if constexpr (SUM == FLOAT) term = double(number_of(weight));
    else term = to_wide(weight, scale, next);
    if (carefully) add(next == id ? NO_ID<Id> : id, sum, true);
    if (next == id) term = term + sum;
    else if (!carefully) add(id, sum, false);
    id = next;
    sum = term;
  }
};

// Calls add(id, 1, false) for the elements of x, and shows them to `largest`.
template <class Id, class T, class Add>
__device__ __forceinline__ void for_each_id(const T* x, int64_t n, Largest<T>& largest, Add add) {
  constexpr int N = 16 / sizeof(T);
  for_each_pack<N>(
      n, unaligned_head(x, n), blockIdx.x, gridDim.x, [&](int64_t i) { return load_pack<N>(x + i, true); },
      [&](const opframe::Pack<T, N>& ids, int64_t i) {
        IdOf<T> top = 0;
#pragma unroll
        for (int j = 0; j < N; ++j) {
          add(narrow<Id>(ids.v[j]), 1u, false);
          top = max(top, id_of(ids.v[j]));
        }
        if (largest.meet(top)) largest.list(i, i + N);
      },
      [&](int64_t i) {
        add(narrow<Id>(x[i]), 1u, false);
        if (largest.meet(id_of(x[i]))) largest.list(i, i + 1);
      });
}

// How many of its ids in a chunk a lane shows to `needs_care`: enough to see each place in a pack.
constexpr int GLIMPSES = 4;

// Calls add(id, sum, carefully) for the runs of x, and shows the ids to `largest`. A warp reads a
// chunk at a time, and asks needs_care(some of its ids) how to add it.
//
// The warps of a block read parts of x that are far apart. So however the ids are ordered, two
// warps meet at a bin no more often than if they were shuffled.
template <int SUM, class Id, class T, class W, class NeedsCare, class Add>
__device__ __forceinline__ void for_each_run(const T* x, const W* weights, int64_t n, const Scale& scale,
                                             Largest<T>& largest, NeedsCare needs_care, Add add) {
  constexpr int N = sizeof(T) == 8 ? 2 : 4, PACKS = sizeof(W) * N > 8 ? 2 : 4;
  constexpr int ROW = 32 * N, CHUNK = PACKS * ROW;
  const int64_t head = unaligned_head(x, n), chunks = (n - head) / CHUNK;
  const bool aligned = pack_aligned<N>(weights + head);
  const uint32_t warp = threadIdx.x / 32, warps = blockDim.x / 32, lane = threadIdx.x % 32;
  const uint32_t turns = (uint32_t(chunks) + warps - 1) / warps;
  Run<SUM, Id> run;
  for (uint32_t turn = blockIdx.x; turn < turns; turn += gridDim.x) {
    const uint32_t chunk = warp * turns + rotate(turn, turns, warp);
    if (chunk >= chunks) continue;
    const int64_t first = head + int64_t(chunk) * CHUNK + lane * N;
    opframe::Pack<T, N> loaded[PACKS];
    opframe::Pack<W, N> terms[PACKS];
#pragma unroll
    for (int u = 0; u < PACKS; ++u) terms[u] = load_pack<N>(weights + first + u * ROW, aligned);
#pragma unroll
    for (int u = 0; u < PACKS; ++u) loaded[u] = load_pack<N>(x + first + u * ROW, true);

    Id ids[PACKS * N];
    IdOf<T> top = 0;
#pragma unroll
    for (int k = 0; k < PACKS * N; ++k) {
      ids[k] = narrow<Id>(loaded[k / N].v[k % N]);
      top = max(top, id_of(loaded[k / N].v[k % N]));
    }
    if (largest.meet(top)) {
#pragma unroll 1
      for (int u = 0; u < PACKS; ++u) largest.list(first + u * ROW, first + u * ROW + N);
    }
    uint32_t glimpsed[GLIMPSES];
#pragma unroll
    for (int i = 0; i < GLIMPSES; ++i) glimpsed[i] = ids[i % PACKS * N + i % N];
    auto add_chunk = [&](bool carefully) {
#pragma unroll
      for (int k = 0; k < PACKS * N; ++k) run.extend(ids[k], terms[k / N].v[k % N], scale, add, carefully);
    };
    if (needs_care(glimpsed)) add_chunk(true);
    else add_chunk(false);
  }

  // The elements before and after the chunks, and the last runs.
  const int rest = blockIdx.x == gridDim.x - 1 ? n - chunks * CHUNK : 0;
  for (int k = threadIdx.x; k - int(lane) < rest; k += blockDim.x) {
    const int64_t i = min(k < head ? k : k + chunks * CHUNK, n - 1);
    run.extend(k < rest ? narrow<Id>(x[i]) : NO_ID<Id>, weights[i], scale, add, SUM == FLOAT);
    if (k < rest && largest.meet(id_of(x[i]))) largest.list(i, i + 1);
  }
  add(run.id, run.sum, SUM == FLOAT);
}

// The one of the two above that SUM calls for. x is not empty. Ids are unsigned, so a negative one
// is past every bin.
template <int SUM, class Id, class T, class W, class NeedsCare, class Add>
__device__ __forceinline__ void for_each_term(const T* x, const W* weights, int64_t n, const Scale& scale,
                                              Largest<T>& largest, NeedsCare needs_care, Add add) {
  if constexpr (is_weighted<SUM>) for_each_run<SUM, Id>(x, weights, n, scale, largest, needs_care, add);
  else for_each_id<Id>(x, n, largest, add);
}
