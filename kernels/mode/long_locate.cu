// Long rows, step 3: take the best of the merged tallies and look for its last position. The row's
// blocks walk back from its end and stop at the first find, so a frequent value costs few reads.
// The block that finishes last writes the outputs.
#include "long_rows.cuh"

template <typename T, int ITEMS>
__global__ void long_locate(const T* __restrict__ x, T* out, int64_t* indices, Scratch<T> scratch) {
  __shared__ int last_in_tile;
  const uint32_t rows = scratch.rows, number = blockIdx.x % rows;
  const int64_t blocks = gridDim.x / rows;
  const int thread = threadIdx.x, tile = blockDim.x * ITEMS, own = first_in_block<ITEMS>();
  const Row<T> row(x, number, scratch.length, scratch.inner);
  Search& search = scratch.searches[number];
  const volatile uint64_t& found_end = search.end;

  auto best = Tally<Key<T>, uint64_t>::none();
#pragma unroll 1
  for (int64_t part = thread; part < scratch.parts; part += blockDim.x) {
    const auto tally = scratch.tallies[number * scratch.parts + part];
    best.consider(tally.count, tally.key);
  }
  if (thread == 0) last_in_tile = -1;
  const Key<T> mode = best.best_of_block().key;

#pragma unroll 1
  for (int64_t end = scratch.length - int64_t(blockIdx.x / rows) * tile; end > 0;
       end -= blocks * tile) {
    const int64_t start = max(end - tile, int64_t(0));
    Key<T> bits[ITEMS], keys[ITEMS];
    const int left = int(end - start) - own;
    row.template load<32>(bits, start + own, left);
    const bool overtaken = thread == 0 && int64_t(found_end) > end - blocks * tile;
    to_keys<T>(keys, bits);
    const int last = last_position<32>(keys, mode, own, left);
    if (!__syncthreads_or(last >= 0 || overtaken)) continue;  // the block stops as one
    const int last_in_warp = lanes_max(last);
    if (thread % 32 == 0) atomicMax(&last_in_tile, last_in_warp);
    __syncthreads();  // every warp has offered its find
    if (thread == 0 && last_in_tile >= 0) {
      atomicMax(&search.end, uint64_t(start + last_in_tile + 1));
    }
    break;
  }

  if (thread != 0) return;
  __threadfence();  // this block's find is visible before it counts as finished
  if (atomicAdd(&search.finished, 1ull) == blocks - 1) {
    __threadfence();  // and the others' finds are read after that
    const int64_t position = found_end - 1;
    out[number] = row[position];
    indices[number] = position;
  }
}
