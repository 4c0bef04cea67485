// Puts groups in order of appearance, once their first positions are sorted.
#include "../common/sort/items.cuh"
#include "outputs.cuh"

// `ranks` gets each old group's new number. It and the counts may be absent.
template <typename Word>
__global__ void reorder(const Item<Word>* __restrict__ items, int64_t size, Indices firsts,
                        Indices old_counts, Indices counts, Indices ranks) {
  const int64_t rank = opframe::thread_index();
  if (rank >= size) return;
  const Item<Word> item = items[rank];
  firsts.set(rank, item.key);
  if (counts) counts.set(rank, old_counts.get(item.position));
  if (ranks) ranks.set(item.position, rank);
}

// out[i] = ranks[numbers[i]], or with no ranks numbers[i]. `out` may be `numbers`.
__global__ void renumber(Indices numbers, int64_t n, Indices ranks, Indices out) {
  constexpr int EACH = 4;  // as in cuda.py
  const int64_t first = int64_t(blockIdx.x) * blockDim.x * EACH + threadIdx.x;
  int64_t held[EACH];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    held[k] = first + k * blockDim.x < n ? numbers.get(first + k * blockDim.x) : 0;
  }
#pragma unroll
  for (int k = 0; k < EACH; ++k) held[k] = ranks ? ranks.get(held[k]) : held[k];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    if (first + k * blockDim.x < n) out.set(first + k * blockDim.x, held[k]);
  }
}
