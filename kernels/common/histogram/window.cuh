// The bins that one block sums in shared memory.
#pragma once
#include "busy.cuh"
#include "terms.cuh"

template <int SUM> struct Window {
  Partial<SUM>* partial = opframe::shared<Partial<SUM>>();
  uint32_t first, width;
  // A weighted bin has 2^shift copies, so that threads seldom meet at a 64-bit atomic.
  int shift = 0;
  BusyBins busy;
  Crowd crowd;

  // The `bins` from `first_bin`, for about so many `elements`, in no more than `room` places unless
  // one copy needs more. The block must synchronize before it goes on.
  __device__ __forceinline__ void open(uint32_t first_bin, uint32_t bins, uint32_t room, int64_t elements) {
    first = first_bin, width = bins;
    const uint32_t places = swizzled_size(width);
    if constexpr (is_weighted<SUM>) {
      // Zeroing and merging the copies must cost less than counting does.
      const uint32_t copies = uint32_t(min(int64_t(room), elements / 4)) / max(places, 1u);
      shift = 31 - __clz(min(max(copies, 1u), blockDim.x));
    }
    for (uint32_t i = threadIdx.x; i < places << shift; i += blockDim.x) partial[i] = {};
  }

  // Whether a bin has too few copies to keep the lanes of a warp apart.
  __device__ __forceinline__ bool can_crowd() const { return SUM == FLOAT && 32 >> shift >= MIN_CROWD; }

  // Each thread of the block shows one sampled id. Shared memory has `room` places in all.
  __device__ __forceinline__ void copy_busy_bins(uint32_t id, uint32_t room) {
    const uint32_t place = id - first < width ? swizzle(id - first) << shift : NO_PLACE;
    busy.find(partial, place, shift, swizzled_size(width) << shift, room);
    __syncthreads();
  }

  // Whether a warp that holds such ids has to add `carefully`.
  template <int N> __device__ __forceinline__ bool needs_care(const uint32_t (&ids)[N]) const {
    if (!can_crowd()) return false;
    if (busy.any || crowd.seen) return true;
    bool needed = false;
#pragma unroll
    for (int i = 0; i < N; ++i) needed |= glimpses_crowd(ids[i] - first < width ? ids[i] : NO_PLACE);
    return needed;
  }

  // False if `id` is outside the window. Whole warps add `carefully`.
  __device__ __forceinline__ bool add(uint32_t id, Partial<SUM> term, bool carefully) {
    const bool inside = id - first < width;
    uint32_t place = swizzle(id - first) << shift | (threadIdx.x & ((1 << shift) - 1));
    bool adds = inside;
    if constexpr (SUM == FLOAT) {
      if (carefully) {
        place = inside ? busy.redirect(partial, place) : NO_PLACE;
        adds = crowd.gather(place, term);
      }
    }
    if constexpr (!is_weighted<SUM>) shared_count(partial + place, inside);
    else if (adds) shared_add(partial + place, term);
    return inside;
  }

  // Calls use(id, sum) for each bin. The block must have synchronized since it added.
  template <class Use> __device__ __forceinline__ void close(Use use) const {
    if constexpr (SUM == FLOAT)
      if (busy.any) busy.merge(partial, shift), __syncthreads();
    for (int level = shift - 1; level >= 0; --level) {
      for (uint32_t i = threadIdx.x; i < swizzled_size(width) << level; i += blockDim.x) {
        const uint32_t at = (i >> level << shift) + (i & ((1 << level) - 1));
        partial[at] = partial[at] + partial[at + (1 << level)];
      }
      __syncthreads();
    }
    for (uint32_t bin = threadIdx.x; bin < width; bin += blockDim.x)
      use(first + bin, partial[swizzle(bin) << shift]);
  }

  __device__ __forceinline__ void add_to(Total<SUM>* table) const {
    close([&](uint32_t id, Partial<SUM> sum) { if (sum) table_add(table + id, sum); });
  }
};
