// Medium rows: a block holds a row in its registers and counts it in a hash table in shared memory.
// Keys stay in the table from one row to the next while it is sparse, so rows that draw on the same
// values (votes, labels) only look them up.
#include "table.cuh"
#include "tally.cuh"

template <typename T, int ITEMS>
__global__ void __launch_bounds__(1024, 1)
    medium_rows(const T* __restrict__ x, T* out, int64_t* indices, int64_t rows, int length,
                int64_t inner, uint32_t slots, uint32_t most_kept, uint64_t seed) {
  using Best = Tally<Key<T>, uint32_t>;
  __shared__ Best best_of_warp[32];
  __shared__ int position_of_warp[32];
  __shared__ uint32_t inserted;
  const uint32_t thread = threadIdx.x, lane = thread % 32;
  const int start = first_in_block<ITEMS>(), left = length - start;
  const uint32_t padding = blockDim.x * ITEMS - length;
  const Table<T> table(slots, seed);

  Key<T> bits[ITEMS];
  Row<T> next(x, blockIdx.x, length, inner);
  next.template load<32>(bits, start, left);
  table.clear_keys();
  table.clear_counts(padding);
  if (thread == 0) inserted = 0;
  uint32_t cleared = 0;  // how many of the inserted keys are gone again
  __syncthreads();       // the table is empty

  for (int64_t number = blockIdx.x; number < rows; number += gridDim.x) {
    const Row<T> row = next;
    Key<T> keys[ITEMS];
    to_keys<T>(keys, bits);
    if (number + gridDim.x < rows) {  // in flight while this row is counted
      next = Row<T>(x, number + gridDim.x, length, inner);
      next.template load<32>(bits, start, left);
    }
    uint32_t slot[ITEMS];
    table.add(keys, slot, &inserted);

    uint32_t counts[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) counts[i] = table.count(keys[i], slot[i]);
    const Best best = Best::of(counts, keys).best_of_lanes();
    const int position = lanes_max(last_position<32>(keys, best.key, start, left));
    if (lane == 0) {
      best_of_warp[thread / 32] = best;
      position_of_warp[thread / 32] = position;
    }
    if (inserted - cleared > most_kept) {
      table.clear_keys();
      cleared = inserted;
    }
    __syncthreads();  // the counts have been read, and every warp's best is written
    table.clear_counts(padding);

    if (thread < 32) {
      const bool present = lane < blockDim.x / 32;
      const Best own = present ? best_of_warp[lane] : Best::none();
      const bool winner = own.key == own.best_of_lanes().key && present;
      const int last = lanes_max(winner ? position_of_warp[lane] : -1);
      if (lane == 0) {
        out[number] = row[last];
        indices[number] = last;
      }
    }
  }
}
