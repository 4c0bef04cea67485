// Short rows: sort each in the registers of one to 32 neighbouring lanes, and take the first
// longest run. The time does not depend on the values, and there is no shared memory. Neighbouring
// threads take neighbouring rows, so an axis that is not the last is read coalesced as it lies.
#include "../common/sort/thread.cuh"
#include "tally.cuh"

// Sorts each SIZE keys, which rise and then fall, or are such a sequence rotated.
template <int SIZE, typename K, int N>
__device__ __forceinline__ void sort_bitonic(K (&keys)[N]) {
  if constexpr (SIZE == 3) {
#pragma unroll
    for (int i = 0; i < N; i += 3) {
      order(keys[i], keys[i + 1]);
      order(keys[i + 1], keys[i + 2]);
      order(keys[i], keys[i + 1]);
    }
  } else if constexpr (SIZE > 1) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i % SIZE < SIZE / 2) order(keys[i], keys[i + SIZE / 2]);
    }
    sort_bitonic<SIZE / 2>(keys);
  }
}

// Bitonic merges of the lanes' sorted keys. Lane l ends with ranks l * N to l * N + N - 1.
template <int LANES, typename K, int N>
__device__ __forceinline__ void merge_lanes(K (&keys)[N], int lane) {
  const auto keep = [](K own, K other, bool upper) {
    if constexpr (sizeof(K) == 4) return upper ? max(own, other) : min(own, other);
    return (other < own) != upper ? other : own;
  };
#pragma unroll 1
  for (int width = 2; width <= LANES; width *= 2) {
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {  // each key against its mirror image
      const K for_front = __shfl_xor_sync(ALL_LANES, keys[N - 1 - i], width - 1);
      const K for_back = __shfl_xor_sync(ALL_LANES, keys[i], width - 1);
      keys[i] = keep(keys[i], for_front, lane & width / 2);
      keys[N - 1 - i] = keep(keys[N - 1 - i], for_back, lane & width / 2);
    }
#pragma unroll 1
    for (int distance = width / 4; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        keys[i] = keep(keys[i], __shfl_xor_sync(ALL_LANES, keys[i], distance), lane & distance);
      }
    }
    sort_bitonic<N>(keys);
  }
}

// How many keys in earlier lanes equal this lane's first.
template <int LANES, typename K, int N>
__device__ __forceinline__ int run_before(const K (&sorted)[N], int lane) {
  if constexpr (LANES == 1) return 0;
  int start = 0;  // the rank at which this lane's last run starts, if that is in this lane
  if (__shfl_up_sync(ALL_LANES, sorted[N - 1], 1) != sorted[0]) start = lane * N;
  const bool continues = start == 0;
#pragma unroll
  for (int i = 1; i < N; ++i) {
    if (sorted[i] != sorted[i - 1]) start = lane * N + i;
  }
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2) {
    start = max(start, __shfl_up_sync(ALL_LANES, start, distance, LANES));
  }
  const int earlier = __shfl_up_sync(ALL_LANES, start, 1);
  return continues && lane > 0 ? lane * N - earlier : 0;
}

// The last position of the row's mode, in each of its lanes. Values are of type T.
template <typename T, int LANES, int N>
__device__ __forceinline__ int position_of_mode(const Key<T> (&bits)[N], int lane, int length) {
  Key<T> keys[N], sorted[N];
  to_keys<T>(keys, bits);
  to_keys<T>(sorted, bits);
  sort_in_thread<0, N % 3 ? N : N / 3 * 4>(sorted);
  merge_lanes<LANES>(sorted, lane);

  auto best = Tally<T, int>::none();
  int run = run_before<LANES>(sorted, lane);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    run = i == 0 || sorted[i] == sorted[i - 1] ? run + 1 : 1;
    const bool counts = opframe::is_floating<T> ? sorted[i] != TOP<T> : i < length - lane * N;
    if (counts && run > best.count) best = {run, sorted[i]};
  }
  const Key<T> mode = best.template best_of_lanes<LANES>().key;
  return opframe::warp_max<LANES>(last_position<T, LANES>(keys, mode, lane, length - lane));
}

// Most int64 data is small numbers, and 32-bit keys sort three times as fast. True if all of the
// warp's values fit in `narrow`.
template <int LANES, int N>
__device__ __forceinline__ bool narrow_to_32_bits(int32_t (&narrow)[N], const int64_t (&wide)[N],
                                                  int left) {
  bool fits = true;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    narrow[i] = i * LANES < left ? int32_t(wide[i]) : PADDING<int32_t>;
    fits &= i * LANES >= left || int32_t(wide[i]) == wide[i];
  }
  return __all_sync(ALL_LANES, fits);
}

// ITEMS is a power of two or three times one, and is even if LANES is more than 1.
template <typename T, int ITEMS, int LANES>
__global__ void short_rows(const T* __restrict__ x, T* out, int64_t* indices, int64_t rows,
                           int length, int64_t inner) {
  const int64_t number = opframe::thread_index() / LANES;
  const int lane = threadIdx.x % LANES;
  const Row<T> row(x, min(number, rows - 1), length, inner);  // spare lanes still shuffle
  Key<T> bits[ITEMS];
  row.template load<LANES>(bits, lane, length - lane);

  const int position = [&] {
    if constexpr (opframe::is_same<T, int64_t>) {
      if (int32_t narrow[ITEMS]; narrow_to_32_bits<LANES>(narrow, bits, length - lane)) {
        return position_of_mode<int32_t, LANES>(narrow, lane, length);
      }
    }
    return position_of_mode<T, LANES>(bits, lane, length);
  }();
  if (lane == 0 && number < rows) {
    out[number] = row[position];
    indices[number] = position;
  }
}
