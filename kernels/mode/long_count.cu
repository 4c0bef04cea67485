// Long rows, step 1: each block streams a part of a row through a hash table in shared memory, and
// dumps the table whenever it is nearly full. Few distinct values leave one small dump a block.
// However skewed the row, a key is in a dump once, so the dumps split evenly by hash.
#include "long_rows.cuh"

// Writes out the table's entries and empties it. Each warp takes a stretch of slots.
template <typename T>
__device__ void dump(const Table<T>& table, const Dumps& dumps, uint32_t nth, Extent extent,
                     const Scratch<T>& scratch) {
  __shared__ uint32_t size_of_warp[32];
  if (threadIdx.x == 0) dumps.extents[nth] = extent;
  const uint32_t lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const uint32_t words = table.slots / 32;
  const uint32_t begin = words * warp / warps, end = words * (warp + 1) / warps;
  uint32_t own = 0;
  for (uint32_t word = begin; word < end; ++word) own += table.counts[word * 32 + lane] != 0;
  own = warp_sum(own);
  if (lane == 0) size_of_warp[warp] = own;
  __syncthreads();  // every warp's size is written

  Bits<T>* keys = scratch.keys + extent.first;
  uint32_t* counts = scratch.counts + extent.first;
  uint32_t before = warp_sum(lane < warp ? size_of_warp[lane] : 0);
  for (uint32_t word = begin; word < end; ++word) {
    const uint32_t slot = word * 32 + lane, count = table.counts[slot];
    const IndexWord entry = {__ballot_sync(ALL_LANES, count != 0), before};
    if (lane == 0) dumps.index_word(nth, word) = entry;
    if (count != 0) {
      keys[entry.rank(lane)] = Bits<T>(table.keys[slot]);
      counts[entry.rank(lane)] = count;
      table.keys[slot] = table.EMPTY;
      table.counts[slot] = 0;
    }
    before += __popc(entry.occupied);
  }
  __syncthreads();  // the table is empty
}

// A part has fewer than 2^32 values. The table has room for one batch more than `most_kept` keys.
template <typename T, int ITEMS>
__global__ void __launch_bounds__(1024, 1)
    long_count(const T* __restrict__ x, Scratch<T> scratch, int64_t part_length,
               uint32_t most_kept) {
  __shared__ uint32_t inserted;
  // Neighbouring blocks take neighbouring rows, which share cache lines unless the axis is last.
  const uint32_t rows = scratch.rows, number = blockIdx.x % rows, part = blockIdx.x / rows;
  const int64_t begin = part * part_length, end = min(begin + part_length, scratch.length);
  const auto dump_number = [&](uint32_t nth) { return nth * uint32_t(scratch.parts) + part; };
  const int batch = blockDim.x * ITEMS, own = first_in_block<ITEMS>();
  const auto left = [&](int64_t start) { return int(min(end - start, int64_t(batch))) - own; };
  const Row<T> row(x, number, scratch.length, scratch.inner);
  const Table<T> table(scratch.slots, scratch.seed);

  Key<T> bits[ITEMS];
  row.template load<32>(bits, begin + own, left(begin));
  table.clear_keys();
  table.clear_counts((batch - uint32_t(end - begin) % batch) % batch);
  if (threadIdx.x == 0) inserted = 0;
  uint32_t dumps = 0, dumped = 0;
  __syncthreads();  // the table is empty

  for (int64_t start = begin; start < end; start += batch) {
    Key<T> keys[ITEMS];
    to_keys<T>(keys, bits);
    // The next batch is in flight while this one is counted.
    row.template load<32>(bits, start + batch + own, left(start + batch));
    uint32_t slot[ITEMS];
    table.add(keys, slot, &inserted);
    const uint32_t size = inserted - dumped;
    if (size > (start + batch < end ? most_kept : 0)) {
      const Extent extent = {number * scratch.length + begin + dumped, size};
      dump(table, scratch.dumps_of(number), dump_number(dumps++), extent, scratch);
      dumped += size;
    }
  }
  for (uint32_t unused = dumps + threadIdx.x; unused < scratch.part_dumps; unused += blockDim.x) {
    scratch.dumps_of(number).extents[dump_number(unused)] = {};
  }
  if (threadIdx.x == 0) {
    const uint32_t tops = table.count(table.EMPTY, table.spare());
    scratch.counted[number * scratch.parts + part] = {dumps, dumped, tops};
  }
}
