// Long rows, step 3: take the best of the merged tallies and look for its last position. The row's
// blocks walk back from its end and stop at the first find, so a frequent value costs few reads.
// The block that finishes last writes the outputs.
#include "long_rows.cuh"

template <typename T, int ITEMS, int WIDTH>
__global__ void long_locate(const T* __restrict__ x, T* out, int64_t* indices, Scratch<T> scratch) {
  using Lanes = Abreast<WIDTH>;
  __shared__ int last_in_tile[WIDTH];
  const uint32_t rows = scratch.rows, groups = (rows + WIDTH - 1) / WIDTH;
  const uint32_t wanted = blockIdx.x % groups * WIDTH + Lanes::row();
  const uint32_t number = min(wanted, rows - 1);
  const int64_t blocks = gridDim.x / groups;
  const int tile = blockDim.x / WIDTH * ITEMS, own = Lanes::template first<ITEMS>();
  const bool leads = threadIdx.x < WIDTH && wanted < rows;  // this thread speaks for its row
  const Row<T> row(x, number, scratch.length, scratch.inner);
  Search& search = scratch.searches[number];
  const volatile uint64_t& found_end = search.end;

  // The tile that ends at `end`. The first is in flight while the tallies are read.
  int64_t end = scratch.length - int64_t(blockIdx.x / groups) * tile, start;
  int left;
  Key<T> bits[ITEMS];
  const auto load = [&] {
    start = max(end - tile, int64_t(0));
    left = int(end - start) - own;
    row.template load<Lanes::STEP>(bits, start + own, left);
  };
  load();

  auto best = Tally<T, uint64_t>::none();
#pragma unroll 1
  for (int64_t i = threadIdx.x / WIDTH; i < scratch.mergers; i += blockDim.x / WIDTH) {
    const auto tally = scratch.tallies[number * scratch.mergers + i];
    best.consider(tally.count, tally.key);
  }
  if (threadIdx.x < WIDTH) last_in_tile[threadIdx.x] = -1;
  const Key<T> mode = best.template best_of_block<WIDTH>().key;

  bool looking = leads;
#pragma unroll 1
  for (;; load()) {
    end -= blocks * tile;
    const bool overtaken = looking && int64_t(found_end) > end;
    Key<T> keys[ITEMS];
    to_keys<T>(keys, bits);
    const int last = Lanes::largest(last_position<T, Lanes::STEP>(keys, mode, own, left));
    if (threadIdx.x % 32 < WIDTH && last >= 0) atomicMax(&last_in_tile[Lanes::row()], last);
    if (__syncthreads_or(last >= 0 || overtaken)) {  // every warp has offered its find
      if (looking) {
        const int found = last_in_tile[threadIdx.x];
        if (found >= 0) atomicMax(&search.end, uint64_t(start + found + 1));
        looking = found < 0 && !overtaken;
      }
      if (!__syncthreads_or(looking)) break;
    }
    if (end <= 0) break;
  }

  if (!leads) return;
  __threadfence();  // this block's find is visible before it counts as finished
  if (atomicAdd(&search.finished, 1ull) == blocks - 1) {
    __threadfence();  // and the others' finds are read after that
    const int64_t position = found_end - 1;
    out[number] = row.value(mode, position);
    indices[number] = position;
  }
}
