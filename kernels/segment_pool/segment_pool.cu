// Before the output can be allocated, one pass over the ids tells the host the last of them,
// whether any segment is empty, and whether they are sorted. ../common/segments does the rest.
#include "../common/stream.cuh"

// mailbox[1] starts as zero.
template <typename Id>
__global__ void inspect_ids(const Id* __restrict__ ids, int64_t length, int64_t* mailbox,
                            opframe::Verdict* unsorted) {
  bool gap = false, misplaced = false;
  Id culprit = 0;
  for_each_value(ids, length, [&](Id id, int64_t row) {
    const Id before = row > 0 ? ids[row - 1] : -1;
    if (id < 0 || id < before) misplaced = true, culprit = id;
    gap |= uint64_t(id) - uint64_t(before) > 1;
  });
  if (misplaced) opframe::report(unsorted, culprit);
  gap = __syncthreads_or(gap);  // so that only one write a block crosses the bus
  if (gap && threadIdx.x == 0) mailbox[1] = 1;
  if (opframe::thread_index() == 0) mailbox[0] = ids[length - 1];
}
