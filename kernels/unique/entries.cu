// From a filled table to the outputs.
#include "../common/compact/tile.cuh"
#include "elements.cuh"
#include "outputs.cuh"
#include "table.cuh"

// Marks the slots in use, by the keys of a hashed table or the counts of a dense one.
template <typename Held, typename Word>
__global__ void __launch_bounds__(MARK_THREADS)
    mark_slots(Marks marks, const Held* __restrict__ slots, const Word* counts) {
  mark(marks, [=](int64_t slot) { return slots[slot]; }, [](Held held) { return held != 0; }, *counts != 0);
}

template <typename Key>
__global__ void __launch_bounds__(TILE_THREADS)
    list_keys(Marks marks, const Key* __restrict__ keys, Key* __restrict__ listed) {
  const Tile tile(marks);
  tile.list();
  tile.for_each_marked([=](int64_t slot) { return keys[slot]; },
                       [=](int64_t number, Key key) { listed[number] = key; });
}

template <typename Bits, typename Word>
__global__ void __launch_bounds__(TILE_THREADS)
    write_dense(Marks marks, Table<opframe::key_t<Bits>, Word> table, Outputs<Bits> out) {
  struct Entry {
    uint32_t slot;
    Word count, not_first;
  };
  const Tile tile(marks);
  tile.list();
  tile.for_each_marked(
      [&](int64_t slot) {
        return Entry{uint32_t(slot), out.counts ? table.counts[slot] : 0,
                     out.firsts ? table.firsts[slot] : 0};
      },
      [&](int64_t rank, Entry entry) {
        out.set_value(rank, table.base + entry.slot);
        if (out.counts) out.counts.set(rank, entry.count);
        if (out.firsts) out.firsts.set(rank, Word(~entry.not_first));
      });
}

// Writes a key's group, and leaves its rank in the table for look_up.
template <typename Bits, typename Key, typename Word>
__device__ __forceinline__ void write_entry(Key key, int64_t rank, const Table<Key, Word>& table,
                                            const Outputs<Bits>& out) {
  out.set_value(rank, key);
  if (!out.counts && !out.firsts && !out.inverse) return;
  uint32_t slots[1] = {uint32_t(key - table.base)}, pending = 1;
  if (table.keys) table.template find<false>({key}, slots, pending);
  const uint32_t slot = slots[0];
  if (out.counts) out.counts.set(rank, table.counts[slot]);
  if (out.firsts) out.firsts.set(rank, Word(~table.firsts[slot]));
  if (out.inverse) table.counts[slot] = 1 + rank;
}

// Few keys need no sort: a key's rank is how many are smaller. Every block lists them all, takes one
// for each lane, and shares the comparing among its warps. `size` gets their number, or 0 if this is
// no job for it. The table has at most 2^14 slots.
template <typename Bits, typename Word>
__global__ void __launch_bounds__(1024)
    write_few(Table<opframe::key_t<Bits>, Word> table, int slots, const Totals* totals, Outputs<Bits> out,
              opframe::Sealed* size, int64_t seal) {
  using Key = opframe::key_t<Bits>;
  constexpr int MAX_FEW = 4096, EACH = 16;  // as in cuda_table.py
  __shared__ Key keys[MAX_FEW];
  __shared__ int ranks[32];
  const bool spoilt = totals->overflowed || totals->has_nan;
  Key held[EACH];
  uint32_t used = threadIdx.x == 0 && table.counts[0];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    const int slot = k * 1024 + threadIdx.x;
    held[k] = slot >= slots ? 0 : table.keys ? table.keys[slot] : table.counts[slot] != 0;
  }
#pragma unroll
  for (int k = 0; k < EACH; ++k) used |= (held[k] != 0) << k;
  int count, place = opframe::block_exclusive_sum(__popc(used), count);
  if (spoilt || count > MAX_FEW) count = 0;
  if (opframe::thread_index() == 0) size->write(count, seal);
  if (blockIdx.x * 32 >= count) return;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    if (used >> k & 1) keys[place++] = table.keys ? held[k] : table.base + k * 1024 + threadIdx.x;
  }
  const int lane = threadIdx.x % 32, own = blockIdx.x * 32 + lane;
  if (threadIdx.x < 32) ranks[lane] = 0;
  __syncthreads();  // the keys are listed
  const Key key = keys[min(own, count - 1)];
  int smaller = 0;
#pragma unroll 8
  for (int other = threadIdx.x / 32; other < count; other += 32) smaller += keys[other] < key;
  atomicAdd(ranks + lane, smaller);
  __syncthreads();  // the ranks are whole
  if (threadIdx.x < 32 && own < count) write_entry(key, ranks[lane], table, out);
}

// `sorted` holds the table's keys less `base`, `stride` apart.
template <typename Bits, typename Word, typename Short>
__global__ void write_sorted(const Short* __restrict__ sorted, int stride, int size, uint64_t base,
                             Table<opframe::key_t<Bits>, Word> table, Outputs<Bits> out) {
  const int rank = opframe::thread_index();
  if (rank < size) write_entry(opframe::key_t<Bits>(base + sorted[rank * stride]), rank, table, out);
}

// A thread has EACH elements in flight. The ranks are in the `marks` of a dense table, if given.
template <typename Bits, typename Word>
__global__ void __launch_bounds__(256)
    look_up(const Bits* __restrict__ x, int64_t n, Kind kind, Table<opframe::key_t<Bits>, Word> table,
            Marks marks, Indices inverse) {
  constexpr int EACH = 4;  // as in cuda_table.py
  const int64_t first = int64_t(blockIdx.x) * blockDim.x * EACH + threadIdx.x;
  opframe::key_t<Bits> keys[EACH];
  uint32_t ranks[EACH], pending = (1 << EACH) - 1;
#pragma unroll
  for (int k = 0; k < EACH; ++k) keys[k] = __ldcs(x + min(first + k * blockDim.x, n - 1));
  keys_of<Bits>(keys, kind);
#pragma unroll
  for (int k = 0; k < EACH; ++k) ranks[k] = keys[k] - table.base;
  if (table.keys) table.template find<false>(keys, ranks, pending);
  if (marks.words) {
#pragma unroll
    for (int k = 0; k < EACH; ++k) ranks[k] = marks.before(ranks[k]);
  } else {
#pragma unroll
    for (int k = 0; k < EACH; ++k) ranks[k] = __ldg(table.counts + ranks[k]) - 1;
  }
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    if (first + k * blockDim.x < n) inverse.stream(first + k * blockDim.x, ranks[k]);
  }
}
