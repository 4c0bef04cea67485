// A histogram with many bins and few elements for each: atomics on the table itself. Those take
// turns on one address, so each block first samples x and keeps the ids that it meets, among them
// any frequent ones, in shared memory.
#include "crowd.cuh"
#include "terms.cuh"

// `bins` as an id, or the first id that is negative if that comes sooner.
template <class Id> __device__ Id past_bins(int64_t bins) {
  return min(uint64_t(bins), uint64_t(~Id(0) / 2) + 1);
}

template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024)
    count_through_cache(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                        Total<SUM>* table, int64_t bins, Reply reply,
                        opframe::Verdict* verdict, int slots_log2) {
  using Id = IdOf<T>;
  const Id limit = past_bins<Id>(bins);

  const uint32_t slots = 1 << slots_log2;
  Partial<SUM>* partial = opframe::shared<Partial<SUM>>();
  Id* owner = reinterpret_cast<Id*>(partial + slots);
  auto slot_of = [&](Id id) { return uint32_t(id) * GOLDEN_RATIO >> (32 - slots_log2); };
  for (uint32_t i = threadIdx.x; i < slots; i += blockDim.x) partial[i] = {}, owner[i] = NO_ID<Id>;
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < slots / 2; i += blockDim.x) {
    const Id id = id_of(x[sample_position(blockIdx.x * slots + i, n)]);
    if (id < limit) atomicCAS(owner + slot_of(id), NO_ID<Id>, id);
  }
  __syncthreads();

  const Scale scale(exponents, n, bins);
  Largest<T> largest(x, bins, reply);
  Crowd crowd;
  auto needs_care = [](const auto&) { return SUM == FLOAT; };
  for_each_term<SUM, Id>(x, weights, n, scale, largest, needs_care, [&](Id id, Partial<SUM> term, bool) {
    const bool cached = id < limit && owner[slot_of(id)] == id;
    if (id < limit && !cached) table_add(table + id, term);
    const uint32_t place = cached ? slot_of(id) : NO_PLACE;
    bool adds = cached;
    if constexpr (SUM == FLOAT) adds = crowd.gather(place, term);
    if (adds) shared_add(partial + place, term);
  });
  __syncthreads();

  for (uint32_t i = threadIdx.x; i < slots; i += blockDim.x)
    if (partial[i]) table_add(table + owner[i], partial[i]);
  largest.publish(verdict);
}
