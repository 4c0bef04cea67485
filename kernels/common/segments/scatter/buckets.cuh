// A reduction by id into more cells than a block's shared memory holds. buckets_deal.cu groups each
// tile of the values by bucket, which is a range of cells, and in buckets_reduce.cu a block joins one
// bucket's values in shared memory. That is twice the traffic of atomics on a table, and quicker.
//
// An item is V neighbouring values of a row, and its cell has V sums. Cells are numbered down the
// columns of items, so that rows look to a bucket as single items do.
#pragma once

#include "../../layout.cuh"
#include "table.cuh"

// As in cuda_buckets.py. Items are read back in packs.
constexpr int THREADS = 1024, PACK = 4;

// An item. Extremes are moved as their ranks, which know their rows.
template <typename T, int POOL, int V>
using Moved = opframe::Pack<opframe::conditional_t<Term<T, POOL>::EXTREME, uint64_t, T>, V>;

// A block's work. A bucket with many items has several `shares`, which meet in a `range` of a table.
struct alignas(8) Job {
  uint16_t bucket, share, shares, range;
};

struct alignas(16) Summary {
  uint32_t dealers_done, jobs, shared_jobs;
  int common_top;
};

// As cuda_buckets.py packs it. The first three start as zeros.
struct Buckets {
  Summary* summary;
  uint32_t* loads;        // [bucket], its number of items
  uint32_t* shares_done;  // [range]
  Job* jobs;              // the shared ones first
  uint16_t* starts;       // [tile][bucket], in lines of `line`; a bucket ends where the next starts
  uint16_t* places;       // [tile][item], the low bits of its cell
  void* moved;            // [tile][item]
  Divisor<32> slots, width;
  uint32_t factor, size;  // a bucket has about 2^32 / factor cells, and at most `size`
  uint32_t cells, nowhere;  // a cell of the bucket past the last
  uint32_t count, line, tiles, tile_size, quota;

  __device__ uint32_t of(uint32_t cell) const { return __umulhi(cell, factor); }
  __device__ uint32_t first_cell(uint32_t bucket) const { return ((uint64_t(bucket) << 32) + factor - 1) / factor; }

  // Where a cell lies in the result, which is (outer, slots, width) in items.
  __device__ uint32_t element(uint32_t cell) const {
    if (width.size == 1) return cell;
    uint32_t slot = cell, column = slots.divide(slot);
    const uint32_t slab = width.divide(column);
    return (slab * slots.size + slot) * width.size + column;
  }
};

// Whether this is the last of so many blocks to come here. It then sees what they all wrote. Every
// thread of the block calls.
__device__ __forceinline__ bool is_last_block(uint32_t* arrived, uint32_t blocks) {
  __syncthreads();  // the block has written
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicAdd(arrived, 1u) == blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(is_last);
}
