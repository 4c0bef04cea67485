// The LANES threads that share a token: a part of a warp, a warp, or a whole block. Every thread of
// the block takes the same turns, so a team past the last token repeats it, and writes nothing.
#pragma once

#include <opframe/block.cuh>

// A lane takes this many adjacent elements of a row at a time.
constexpr int PACK = 4;
template <class T> using RowPack = opframe::Pack<T, PACK>;

template <class T> __device__ __forceinline__ bool in_whole_packs(const T* row, int length) {
  return length % PACK == 0 && uint64_t(row) % alignof(RowPack<T>) == 0;
}

// Past the row's end it repeats the last element.
template <class T>
__device__ __forceinline__ RowPack<T> load_pack(const T* row, int length, int first, bool whole) {
  if (whole) return *reinterpret_cast<const RowPack<T>*>(row + first);
  RowPack<T> pack;
#pragma unroll
  for (int e = 0; e < PACK; ++e) pack.v[e] = row[min(first + e, length - 1)];
  return pack;
}

template <class T>
__device__ __forceinline__ void store_pack(T* row, int length, int first, bool whole, RowPack<T> pack) {
  if (whole) *reinterpret_cast<RowPack<T>*>(row + first) = pack;
  else for (int e = 0; e < PACK; ++e) if (first + e < length) row[first + e] = pack.v[e];
}

template <int LANES> struct Team {
  static constexpr bool IS_BLOCK = LANES > 32;
  static constexpr int THREADS = IS_BLOCK ? LANES : 128, PER_BLOCK = THREADS / LANES;

  __device__ static int lane() { return threadIdx.x % LANES; }
  __device__ static void sync() {
    if constexpr (IS_BLOCK) __syncthreads();
    else __syncwarp();
  }
  template <class T> __device__ static T sum(T value) {
    if constexpr (IS_BLOCK) return opframe::block_sum(value);
    else return opframe::warp_sum<LANES>(value);
  }
  template <class T> __device__ static T max(T value) {
    if constexpr (IS_BLOCK) return opframe::block_max(value);
    else return opframe::warp_max<LANES>(value);
  }
  template <class T> __device__ static T min(T value) {
    if constexpr (IS_BLOCK) return opframe::block_min(value);
    else return opframe::warp_min<LANES>(value);
  }

  // Calls visit(token, is_own) for this team's tokens.
  template <class Visit> __device__ static void for_each_token(int64_t tokens, Visit visit) {
    for (int64_t first = blockIdx.x * PER_BLOCK; first < tokens; first += gridDim.x * PER_BLOCK) {
      const int64_t token = first + threadIdx.x / LANES;
      visit(token < tokens ? token : tokens - 1, token < tokens);
    }
  }

  // Calls visit(pack, first) for this lane's packs of a row, with several loads in flight.
  template <class T, class Visit>
  __device__ static void for_each_pack(const T* row, int length, Visit visit) {
    constexpr int BATCH = sizeof(T) == 8 ? 2 : 4, STEP = PACK * LANES;
    const bool whole = in_whole_packs(row, length);
#pragma unroll 1
    for (int first = PACK * lane(); first < length; first += BATCH * STEP) {
      RowPack<T> packs[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + b * STEP < length) packs[b] = load_pack(row, length, first + b * STEP, whole);
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + b * STEP < length) visit(packs[b], first + b * STEP);
      }
    }
  }
};
