// Counts of one-byte ids, which come too fast for any test or bank conflict. Each lane counts all 256
// bytes in a bank of its own, and what a byte means is looked at only when those are added up.
#include "../stream.cuh"
#include "scatter.cuh"
#include "zeroing.cuh"

constexpr uint32_t BYTES = 256;
// These are 4096 bytes, so they all but surely show a value that is as common as the others.
constexpr uint32_t SAMPLED_PACKS = 256;

// With `unzeroed`, the host is waiting for the largest id, and the table has to be zeroed here.
template <class T>
__global__ void __launch_bounds__(1024)
    count_bytes(const T* x, int64_t n, uint64_t* table, int64_t bins, Reply reply,
                opframe::Verdict* verdict, bool unzeroed) {
  __shared__ uint32_t counts[BYTES * BANKS];
  FirstBlockZeroes zeroing;
  if (unzeroed) zeroing.claim(reply);
  const uint8_t* bytes = reinterpret_cast<const uint8_t*>(x);
  const auto id_of_byte = [](uint8_t byte) {
    if constexpr (opframe::is_same<T, bool>) return uint32_t(byte != 0);
    else return id_of(T(byte));
  };
  Largest<T> largest(x, bins, reply);
  const int64_t head = unaligned_head(bytes, n);
  const auto load = [&](int64_t i) { return load_pack<4>(reinterpret_cast<const uint32_t*>(bytes + i), true); };

  // Most images and masks hold the type's last value. If a sample shows it, the host need not wait.
  // The first block then never arrives in `publish`, so nothing is sent twice.
  bool sent = false;
  if (unzeroed && blockIdx.x == 0) {
    bool found = false;
    if (threadIdx.x < SAMPLED_PACKS) {
      const auto words = load(head + 16 * sample_position(reply.key + threadIdx.x, (n - head) / 16));
#pragma unroll
      for (int i = 0; i < 16; ++i) found |= id_of_byte(words.v[i / 4] >> i % 4 * 8) == id_of_byte(BYTES - 1);
    }
    sent = __syncthreads_or(found);
    if (sent && threadIdx.x == 0) reply.send(as_signed(id_of_byte(BYTES - 1)), bins, 0);
  }
  prefetch_start(bytes, n);
  for (uint32_t i = threadIdx.x; i < BYTES * BANKS; i += blockDim.x) counts[i] = 0;
  if (unzeroed) zeroing.run(table, largest);
  __syncthreads();  // The counts are zero.

  // A shift and a mask take a byte of a word to its counter's offset.
  const uint32_t own = threadIdx.x % BANKS * sizeof(uint32_t);
  const auto count_byte = [&](uint32_t word, int nth) {
    const uint32_t offset = (nth ? word >> (8 * nth - 7) : word << 7) & 0xff << 7 | own;
    atomicAdd(reinterpret_cast<uint32_t*>(reinterpret_cast<char*>(counts) + offset), 1u);
  };
  for_each_pack<16>(
      n, head, blockIdx.x, gridDim.x, load,
      [&](const opframe::Pack<uint32_t, 4>& words, int64_t) {
#pragma unroll
        for (int i = 0; i < 16; ++i) count_byte(words.v[i / 4], i % 4);
      },
      [&](int64_t i) { count_byte(bytes[i], 0); });
  if (threadIdx.x == 0) largest.await_zeros();
  __syncthreads();  // The counts are complete.

  uint32_t count = 0;
  const uint32_t id = id_of_byte(threadIdx.x);
  if (threadIdx.x < BYTES) {
#pragma unroll
    for (uint32_t i = 0; i < BANKS; ++i) count += counts[threadIdx.x * BANKS + (i ^ threadIdx.x % BANKS)];
  }
  if (count) largest.meet(id);
  if (!sent) largest.publish(verdict);
  if (count && id < min(bins, int64_t(BYTES))) atomicAdd(table + id, uint64_t(count));
}
