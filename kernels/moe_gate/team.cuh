// The LANES threads that share a token: a part of a warp, a warp, or a whole block. Every thread of
// the block takes the same turns, so a team past the last token repeats it, and writes nothing.
#pragma once

#include <opframe/block.cuh>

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

  // Calls visit(row[i], i) for this lane's share of a row, with several loads in flight.
  template <class T, class Visit>
  __device__ static void for_each_value(const T* row, int length, Visit visit) {
    constexpr int BATCH = LANES < 8 ? LANES : 8;
#pragma unroll 1
    for (int first = lane(); first < length; first += BATCH * LANES) {
      T values[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + b * LANES < length) values[b] = row[first + b * LANES];
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (first + b * LANES < length) visit(values[b], first + b * LANES);
      }
    }
  }
};
