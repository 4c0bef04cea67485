// The threads that share a row: LANES neighbouring lanes of a warp, or a whole block. The teams of
// one warp make every call together, so a loop around one goes on while `any` of them needs it.
#pragma once

#include <opframe/block.cuh>

constexpr int WHOLE_BLOCK = 0;  // as in teams.py
// A block that is not one team has this many threads.
constexpr int LANES_IN_BLOCK = 128;

// Where a rank falls in a histogram.
template <class Count> struct Bin {
  Count number, before, count;
};

template <int LANES> struct Team {
  static constexpr bool BLOCK = LANES == WHOLE_BLOCK;
  static constexpr int MAX_THREADS = BLOCK ? 1024 : LANES_IN_BLOCK;

  __device__ static int size() { return BLOCK ? blockDim.x : LANES; }
  __device__ static int member() { return threadIdx.x % (BLOCK ? MAX_THREADS : LANES); }
  __device__ static int in_block() { return threadIdx.x / (BLOCK ? MAX_THREADS : LANES); }
  // Teams past the last row do that one again.
  __device__ static int row(int rows) {
    if constexpr (BLOCK) return blockIdx.x;
    else return ::min(int(blockIdx.x) * (LANES_IN_BLOCK / LANES) + in_block(), rows - 1);
  }

  __device__ static void sync() {
    if constexpr (BLOCK) __syncthreads();
    else __syncwarp();
  }
  // `needed` is the same throughout a team.
  __device__ static bool any(bool needed) {
    if constexpr (BLOCK || LANES == 32) return needed;
    else return __any_sync(0xffffffffu, needed);
  }
  template <class V> __device__ static V sum(V value) {
    if constexpr (BLOCK) return opframe::block_sum(value);
    else return opframe::warp_sum<LANES>(value);
  }
  template <class V> __device__ static V min(V value) {
    if constexpr (BLOCK) return opframe::block_min(value);
    else return opframe::warp_min<LANES>(value);
  }
  template <class V> __device__ static V max(V value) {
    if constexpr (BLOCK) return opframe::block_max(value);
    else return opframe::warp_max<LANES>(value);
  }
  template <class V> __device__ static V exclusive_sum(V value, V& total) {
    if constexpr (BLOCK) {
      return opframe::block_exclusive_sum(value, total);
    } else {
      const V through = opframe::warp_inclusive_sum<LANES>(value);
      total = __shfl_sync(0xffffffffu, through, LANES - 1, LANES);
      return through - value;
    }
  }

  // Finds `rank` in a histogram of OWN bins for each member, and clears it. `found`, in shared
  // memory, gets the bin if the rank is below the total, which is returned.
  template <int OWN, class Count>
  __device__ __forceinline__ static Count find_bin(Count* bins, Count rank, Bin<Count>* found) {
    auto& own = reinterpret_cast<opframe::Pack<Count, OWN>*>(bins)[member()];
    const auto counts = own;
    own = {};
    Count sum = 0, total;
#pragma unroll
    for (int i = 0; i < OWN; ++i) sum += counts.v[i];
    Count before = exclusive_sum(sum, total);
    if (rank - before < sum) {
      Bin<Count> bin;
#pragma unroll
      for (int i = 0; i < OWN; ++i) {
        if (i == 0 || before <= rank) bin = {Count(member() * OWN + i), before, counts.v[i]};
        before += counts.v[i];
      }
      *found = bin;
    }
    sync();
    return total;
  }
};

// The keys from `low` to `high`. A row has `inside` of them, and `below` smaller ones.
template <class K, class Count> struct Window {
  K low, high;
  Count below, inside;
};

// Equal bins of keys: a key's bin is its bits from `shift` up, less `base`.
template <class K> struct Bins {
  K base;
  int shift;

  // The narrowest of which at most `count` cover the keys from `low` to `high`.
  __device__ Bins(K low, K high, uint32_t count) {
    const int bits = sizeof(K) == 8 ? 64 - __clzll(high - low) : 32 - __clz(high - low);
    shift = max(bits - (32 - __clz(count - 1)), 0);
    shift += (high >> shift) - (low >> shift) >= count;
    base = low >> shift;
  }
  __device__ K of(K key) const { return (key >> shift) - base; }
  __device__ K first_key(K bin) const { return (base + bin) << shift; }
  __device__ K last_key(K bin) const { return first_key(bin + 1) - 1; }
};
