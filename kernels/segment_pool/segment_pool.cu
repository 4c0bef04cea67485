// The ids are sorted, so the last one says how many rows the output has: send it to the host.
// The reduction itself is in ../common/segments/reduce.cu.

template <typename Id>
__global__ void send_last_id(const Id* ids, int64_t length, int64_t* mailbox) {
  *mailbox = ids[length - 1];
}
