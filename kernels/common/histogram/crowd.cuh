// Doubles are added to shared memory by compare-and-swap, so the lanes of a warp that have the same
// bin take turns. They had better add up their terms among themselves first. Finding them is slow,
// and is done only while it pays.
#pragma once

// This many lanes at one bin take longer than the search for them does.
constexpr int MIN_CROWD = 3;
// What a lane with nothing to add gives for its bin's place.
constexpr uint32_t NO_PLACE = ~0u;

// Whether the last lane that has a `place` shares it with a crowd. Whole warps call it.
__device__ __forceinline__ bool glimpses_crowd(uint32_t place) {
  const uint32_t adding = __ballot_sync(~0u, place != NO_PLACE);
  const uint32_t last_place = __shfl_sync(~0u, place, 31 - __clz(adding));
  return __popc(__ballot_sync(~0u, place == last_place) & adding) >= MIN_CROWD;
}

struct Crowd {
  int seen = 0;  // Whether the last search found one.

  // Whether this lane still has to add `term` at `place`. If so, it may now hold other lanes' too.
  // Whole warps call it.
  __device__ __forceinline__ bool gather(uint32_t place, double& term) {
    const uint32_t adding = __ballot_sync(~0u, place != NO_PLACE);
    if (__popc(adding) < MIN_CROWD || !(seen || glimpses_crowd(place))) return place != NO_PLACE;

    const int lane = threadIdx.x % 32;
    const uint32_t peers = __match_any_sync(~0u, place) & adding;
    seen = __any_sync(~0u, __popc(peers) >= MIN_CROWD);
    // The peers form a list. Each round doubles how much of it a lane has summed.
    int next = __ffs(peers & (~1u << lane)) - 1;
    while (__any_sync(~0u, next >= 0)) {
      const int source = next >= 0 ? next : lane;
      const double later = __shfl_sync(~0u, term, source);
      if (next >= 0) term += later;
      next = __shfl_sync(~0u, next, source);
    }
    return lane == __ffs(peers) - 1;
  }
};
