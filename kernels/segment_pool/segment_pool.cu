// Passes over the ids, which check them and size the output. ../common/segments does the rest.
#include <opframe/block.cuh>

#include "../common/stream.cuh"

// Before the output can be allocated: the last id, whether any segment is empty, and whether the ids
// are sorted. mailbox[1] starts as zero.
template <typename Id>
__global__ void inspect_ids(const Id* __restrict__ ids, int64_t length, int64_t* mailbox,
                            opframe::Verdict* unsorted) {
  using Signed = opframe::conditional_t<opframe::is_same<Id, int32_t>, int32_t, int64_t>;
  bool gap = false, misplaced = false;
  Signed culprit = 0;
  for_each_value(ids, length, [&](Signed id, int64_t row) {
    const Signed before = row > 0 ? Signed(ids[row - 1]) : -1;
    if (id < 0 || id < before) misplaced = true, culprit = id;
    gap |= uint64_t(id) - uint64_t(before) > 1;
  });
  if (misplaced) opframe::report(unsorted, culprit);
  gap = __syncthreads_or(gap);  // so that only one write a block crosses the bus
  if (gap && threadIdx.x == 0) mailbox[1] = 1;
  if (opframe::thread_index() == 0) mailbox[0] = ids[length - 1];
}

// Checks ids that should be sorted. Unless `counts` is null, each segment gets its end added there
// and its start taken away.
template <typename Id>
__global__ void measure_segments(const Id* __restrict__ ids, int64_t length, int64_t segments,
                                 uint64_t* counts, opframe::Verdict* misplaced) {
  int64_t bad_row = -1;
  for_each_value(ids, length, [&](int64_t id, int64_t row) {
    const int64_t before = row > 0 ? int64_t(ids[row - 1]) : -1;
    if (id < 0 || id < before || id >= segments) {
      bad_row = row;
    } else if (counts) {
      if (id != before) atomicAdd(counts + id, uint64_t(-row));
      if (id != before && before >= 0) atomicAdd(counts + before, uint64_t(row));
      if (row + 1 == length) atomicAdd(counts + id, uint64_t(length));
    }
  });
  if (bad_row >= 0) opframe::report(misplaced, ids[bad_row], segments);
}

// Each block writes the largest id that it saw, or -1.
template <typename Id>
__global__ void find_largest(const Id* __restrict__ ids, int64_t length, int64_t* mailbox) {
  int64_t largest = -1;
  for_each_value(ids, length, [&](int64_t id, int64_t) { largest = max(largest, id); });
  largest = opframe::block_max(largest);
  if (threadIdx.x == 0) mailbox[blockIdx.x] = largest;
}
