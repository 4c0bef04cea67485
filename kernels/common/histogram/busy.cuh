// Doubles are added to shared memory by compare-and-swap, so a bin that holds a large share of the
// ids holds up every warp. A bin that a sample meets often gets a copy for each lane, and holds a
// mark that says where those are. A bin that the sample misses is only slower.
#pragma once
#include "crowd.cuh"

// A bin met this often by a block's threads has about a 150th of the ids or more.
constexpr uint32_t MIN_SIGHTINGS = 7;
// Copies of all the bins leave one part in this many of the shared memory to those of busy ones.
constexpr uint32_t BUSY_SHARE = 8;

// Each bin has the 2^shift places from its own, and a busy one's all hold the mark.
struct BusyBins {
  // A mark is a signalling NaN, which no sum can be: this high word, and the copies' place.
  static constexpr uint32_t MARK = 0x7ff00001;
  int any = 0;
  uint32_t marked = NO_PLACE;  // The place of the bin that this thread marked.

  // Each thread shows one sampled `place`, or NO_PLACE. The places from `used` to `room` are free,
  // and those before are zero. The block must synchronize before and after.
  __device__ void find(double* bins, uint32_t place, int shift, uint32_t used, uint32_t room) {
    __shared__ uint32_t next;
    if (threadIdx.x == 0) next = used;
    uint2* words = reinterpret_cast<uint2*>(bins);
    const bool busy = place != NO_PLACE && atomicAdd(&words[place].x, 1) + 1 == MIN_SIGHTINGS;
    any = __syncthreads_or(busy);
    if (place != NO_PLACE) bins[place] = 0;
    if (!any) return;
    __syncthreads();  // The sightings are wiped.
    const uint32_t copies = busy ? atomicAdd(&next, 32) : room;
    if (copies + 32 > room) return;
    for (int lane = 0; lane < 32; ++lane) bins[copies + (lane ^ threadIdx.x % 32)] = 0;
    for (int i = 0; i < 1 << shift; ++i) words[place + i] = {copies, MARK};
    marked = place;
  }

  // Where this thread adds to the bin at `place`.
  __device__ __forceinline__ uint32_t redirect(const double* bins, uint32_t place) const {
    if (!any) return place;
    const uint64_t bits = reinterpret_cast<const volatile uint64_t*>(bins)[place];
    return bits >> 32 == MARK ? uint32_t(bits) + threadIdx.x % 32 : place;
  }

  // Replaces the marks with the sums of their copies. The block must synchronize before and after.
  __device__ void merge(double* bins, int shift) const {
    if (marked == NO_PLACE) return;
    const uint32_t copies = reinterpret_cast<uint2*>(bins)[marked].x;
    double sum = 0;
    for (int lane = 0; lane < 32; ++lane) sum += bins[copies + (lane ^ threadIdx.x % 32)];
    for (int i = 0; i < 1 << shift; ++i) bins[marked + i] = i ? 0 : sum;
  }
};
