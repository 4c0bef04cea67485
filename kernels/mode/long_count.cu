// Long rows, step 1: each block streams a part of a row through a hash table in shared memory, and
// dumps the table whenever it is nearly full. Few distinct values leave one small dump a block.
// However skewed the row, a key is in a dump once, so the dumps split evenly by hash.
// A whole row that fits its table needs no dump and no merge.
#include "long_rows.cuh"

// Writes out the entries of the block's tables and empties them. Each warp takes a stretch of one
// table. `extent` is that of the thread's own row, and `first` is the number of the block's first.
template <int WIDTH, typename T>
__device__ void dump(const Scratch<T>& scratch, int64_t first, uint32_t nth, Extent extent) {
  __shared__ uint32_t size_of_warp[WIDTH][32 / WIDTH];
  // Opaque, or all that follows from it is hoisted out of the caller's loop, which then spills.
  uint32_t thread = threadIdx.x;
  asm volatile("" : "+r"(thread));
  const uint32_t lane = thread % 32, row = thread / 32 % WIDTH;
  const uint32_t warp = thread / (32 * WIDTH), warps = blockDim.x / (32 * WIDTH);
  const Table<T, WIDTH> table(scratch.slots, scratch.seed, row);
  const Dumps dumps = scratch.dumps_of(first + row);
  const uint32_t words = first + row < scratch.rows ? table.slots / 32 : 0;
  if (warp == 0 && lane == row && words != 0) dumps.extents[nth] = extent;
  const uint32_t begin = words * warp / warps, end = words * (warp + 1) / warps;
  uint32_t own = 0;
  for (uint32_t word = begin; word < end; ++word) own += table.counts[word * 32 + lane] != 0;
  own = opframe::warp_sum(own);
  if (lane == 0) size_of_warp[row][warp] = own;
  __syncthreads();  // every warp's size is written

  const int64_t offset = WIDTH == 1 ? extent.first : __shfl_sync(ALL_LANES, extent.first, row);
  StoredKey<T>* keys = scratch.keys + offset;
  uint32_t* counts = scratch.counts + offset;
  uint32_t before = opframe::warp_sum(lane < warp ? size_of_warp[row][lane] : 0);
  for (uint32_t word = begin; word < end; ++word) {
    const uint32_t slot = word * 32 + lane, count = table.counts[slot];
    const IndexWord entry = {__ballot_sync(ALL_LANES, count != 0), before};
    if (lane == 0) dumps.index_word(nth, word) = entry;
    if (count != 0) {
      keys[entry.rank(lane)] = StoredKey<T>(table.keys[slot]);
      counts[entry.rank(lane)] = count;
      table.keys[slot] = table.EMPTY;
      table.counts[slot] = 0;
    }
    before += __popc(entry.occupied);
  }
  __syncthreads();  // the tables are empty
}

template <typename T, int WIDTH>
__device__ Tally<T, uint32_t> best_in(const Table<T, WIDTH>& table) {
  Tally<T, uint32_t> best = {table.count(table.EMPTY, table.spare()), table.EMPTY};
#pragma unroll 4
  for (uint32_t slot = threadIdx.x / WIDTH; slot < table.slots; slot += blockDim.x / WIDTH) {
    best.consider(table.counts[slot], table.keys[slot]);
  }
  return best.template best_of_block<WIDTH>();
}

// A table has room for one batch more than `most_kept` keys. The block has a multiple of WIDTH
// warps.
template <typename T, int ITEMS, int WIDTH>
__global__ void __launch_bounds__(1024, 1)
    long_count(const T* __restrict__ x, Scratch<T> scratch, uint32_t part_length,
               uint32_t part_entries, uint32_t most_kept) {
  using Lanes = Abreast<WIDTH>;
  __shared__ uint32_t inserted[WIDTH];
  // Neighbouring blocks take neighbouring rows, which share cache lines unless the axis is last.
  const uint32_t rows = scratch.rows, parts = scratch.parts, groups = (rows + WIDTH - 1) / WIDTH;
  const uint32_t first = blockIdx.x % groups * WIDTH, part = blockIdx.x / groups;
  const uint32_t number = first + Lanes::row();
  const bool exists = WIDTH == 1 || number < rows;  // otherwise the row is all padding
  const auto dump_number = [&](uint32_t nth) { return nth * parts + part; };
  const Row<T> row(x, exists ? number : first, scratch.length, scratch.inner);
  const Table<T, WIDTH> table(scratch.slots, scratch.seed);

  // The nth warps of all parts share a stretch of the row and take a run of its chunks each, so a
  // patch of distinct values falls to many blocks. A warp reads its run from a random chunk on and
  // round again: in order, a period just too long for the table would never find a key still there.
  constexpr int CHUNK = Lanes::STEP * ITEMS;
  const uint32_t warp = threadIdx.x / 32, own = threadIdx.x % 32 / WIDTH;
  const uint32_t batches = (part_length - 1) / (blockDim.x / 32 * CHUNK) + 1;
  const uint32_t chance = hash_of(warp + 1, scratch.seed);
  const uint32_t before = min(warp * batches, part_length / CHUNK);  // chunks of earlier warps
  const uint32_t run = exists ? min(batches, part_length / CHUNK - before) : 0;
  const uint32_t first_chunk = before * parts + (part + chance / 2) % parts * run;
  uint32_t next = home_of(chance, batches), padding = 0;
  Key<T> bits[ITEMS];
  const auto load = [&] {
    const int64_t start = int64_t(first_chunk + next) * CHUNK;
    const int size = next < run ? max(min(scratch.length - start, int64_t(CHUNK)), int64_t(0)) : 0;
    row.template load<Lanes::STEP>(bits, start + own, size - int(own));
    padding += CHUNK - size;
    next = next + 1 < batches ? next + 1 : 0;
  };
  load();
  table.clear_keys();
  table.clear_counts();
  if (threadIdx.x < WIDTH) inserted[threadIdx.x] = 0;
  __syncthreads();  // the tables are empty

  uint32_t dumps = 0, dumped = 0;
  for (uint32_t to_come = batches; to_come-- > 0;) {
    Key<T> keys[ITEMS];
    to_keys<T>(keys, bits);
    if (to_come > 0) load();  // in flight while this batch is counted
    uint32_t slot[ITEMS];
    const uint32_t missing = table.look_up(keys, slot);
    const bool grows = __syncthreads_or(missing);  // the lookups are over
    table.template add<true>(keys, slot, missing, inserted);
    if (to_come == 0 && own == 0) table.discount(padding);
    if (!grows && to_come > 0) continue;
    __syncthreads();  // the keys are in, and the counts are complete
    const uint32_t held = inserted[Lanes::row()] - dumped;
    if (to_come > 0 ? Lanes::any_row(held > most_kept) : dumps > 0 || parts > 1) {
      const Extent extent = {(int64_t(number) * parts + part) * part_entries + dumped, held};
      dump<WIDTH>(scratch, first, dump_number(dumps++), extent);
      dumped += held;
    }
  }

  const bool writes = threadIdx.x < WIDTH && exists;
  if (dumps == 0) {
    const auto best = best_in(table);
    if (writes) scratch.tallies[number] = {best.count, best.key};
  } else if (exists) {
    for (uint32_t unused = dumps + threadIdx.x / WIDTH; unused < scratch.part_dumps;
         unused += blockDim.x / WIDTH) {
      scratch.dumps_of(number).extents[dump_number(unused)] = {};
    }
  }
  if (writes) {
    const uint32_t tops = table.count(table.EMPTY, table.spare());
    scratch.counted[number * scratch.parts + part] = {dumps, dumped, tops};
    if (part == 0) scratch.searches[number] = {};
  }
}
