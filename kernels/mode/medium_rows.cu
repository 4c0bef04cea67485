// Medium rows: a block holds a row in its registers and counts it in a hash table in shared memory.
// Keys stay in the table from one row to the next while it is sparse, so rows that draw on the same
// values (votes, labels) only look them up.
#include "table.cuh"
#include "tally.cuh"

// The block has at least WIDTH warps.
template <typename T, int ITEMS, int WIDTH>
__global__ void __launch_bounds__(1024, 1)
    medium_rows(const T* __restrict__ x, T* out, int64_t* indices, int64_t rows, int length,
                int64_t inner, uint32_t slots, uint32_t most_kept, uint64_t seed) {
  using Best = Tally<T, uint32_t>;
  using Lanes = Abreast<WIDTH>;
  __shared__ Best best_of_warp[WIDTH][33];  // the odd length spreads the rows over the banks
  __shared__ int position_of_warp[WIDTH][33];
  __shared__ uint32_t inserted[WIDTH];
  const uint32_t thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
  const int start = Lanes::template first<ITEMS>(), left = length - start;
  const uint32_t padding = blockDim.x / WIDTH * ITEMS - length;
  const Table<T, WIDTH> table(slots, seed);
  const int64_t stride = int64_t(gridDim.x) * WIDTH;
  // Lanes past the last row count it again, and write nothing.
  const auto row_from = [&](int64_t first) {
    return Row<T>(x, WIDTH == 1 ? first : min(first + Lanes::row(), rows - 1), length, inner);
  };

  Key<T> bits[ITEMS];
  Row<T> next = row_from(int64_t(blockIdx.x) * WIDTH);
  next.template load<Lanes::STEP>(bits, start, left);
  table.clear_keys();
  table.clear_counts();
  if (thread < WIDTH) inserted[thread] = 0;
  uint32_t cleared = 0;  // how many of the inserted keys are gone again
  __syncthreads();       // the tables are empty

  for (int64_t first = int64_t(blockIdx.x) * WIDTH; first < rows; first += stride) {
    const Row<T> row = next;
    Key<T> keys[ITEMS];
    to_keys<T>(keys, bits);
    if (first + stride < rows) {  // in flight while these rows are counted
      next = row_from(first + stride);
      next.template load<Lanes::STEP>(bits, start, left);
    }
    uint32_t slot[ITEMS];
    const uint32_t missing = table.look_up(keys, slot);
    __syncthreads();  // the lookups are over, and the counts are clear
    table.add(keys, slot, missing, inserted);
    if (thread < WIDTH) table.discount(padding);
    __syncthreads();  // the counts are complete

    uint32_t counts[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) counts[i] = table.count(keys[i], slot[i]);
    const Best best = Best::of(counts, keys).template best_of_warp<WIDTH>();
    const int position = Lanes::largest(last_position<T, Lanes::STEP>(keys, best.key, start, left));
    if (lane < WIDTH) {
      best_of_warp[Lanes::row()][warp] = best;
      position_of_warp[Lanes::row()][warp] = position;
    }
    if (Lanes::any_row(inserted[Lanes::row()] - cleared > most_kept)) {
      table.clear_keys();
      cleared = inserted[Lanes::row()];
    }
    __syncthreads();  // the counts have been read, and every warp's best is written
    table.clear_counts();

    if (warp < WIDTH) {  // a warp to each row
      const uint32_t nth = warp % WIDTH;
      const bool present = lane < blockDim.x / 32;
      const Best own = present ? best_of_warp[nth][lane] : Best::none();
      const Key<T> mode = own.template best_of_lanes<32>().key;
      const int last = opframe::warp_max(own.key == mode && present ? position_of_warp[nth][lane] : -1);
      if (lane == nth && first + nth < rows) {
        out[first + nth] = row.value(mode, last);
        indices[first + nth] = last;
      }
    }
  }
}
