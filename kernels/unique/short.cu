// All of unique in one block, with a thread for each element. The outputs have room for as many.
#include <opframe/block.cuh>

#include "../common/sort/merge.cuh"
#include "outputs.cuh"

template <typename Bits>
__global__ void __launch_bounds__(MERGE_THREADS)
    group_in_block(const Bits* __restrict__ x, int n, Outputs<Bits> out, opframe::Sealed* size, int64_t key) {
  using Word = opframe::key_t<Bits>;
  __shared__ uint16_t begins[MERGE_THREADS + 1];
  const int i = threadIdx.x;
  const auto* items = sort_in_block<Word>(key_of(x[min(i, n - 1)], out.kind), i, n);
  const Item<Word> item = items[i];
  const bool is_nan = out.kind >= FLOAT && item.key == opframe::MAX_KEY<Bits>;
  const bool starts = i < n && (i == 0 || is_nan || items[i - 1].key != item.key);
  int groups;
  const int rank = opframe::block_exclusive_sum(int(starts), groups) + starts - 1;
  if (i == 0) {
    size->write(groups, key);
    begins[groups] = n;
  }
  if (starts) {
    begins[rank] = i;
    out.set_first(rank, item.key, x, item.position);
  }
  if (out.inverse && i < n) out.inverse.set(item.position, rank);
  __syncthreads();  // the groups' beginnings are listed
  if (out.counts && i < groups) out.counts.set(i, begins[i + 1] - begins[i]);
}
