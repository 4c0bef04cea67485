// Reads arrays once at memory speed: 16-byte loads, several in flight per thread, at any alignment.
#pragma once

constexpr int LOADS_IN_FLIGHT = 4;

// How many elements lie before the first 16-byte boundary.
template <class T> __device__ __forceinline__ int64_t unaligned_head(const T* x, int64_t n) {
  const int64_t head = (-uint64_t(x) % 16) / sizeof(T);
  return head < n ? head : n;
}

// The N elements at x: one load if `aligned` says that x suits the pack, else N.
template <int N, class T>
__device__ __forceinline__ opframe::Pack<T, N> load_pack(const T* x, bool aligned) {
  if (aligned) return *reinterpret_cast<const opframe::Pack<T, N>*>(x);
  opframe::Pack<T, N> pack;
#pragma unroll
  for (int j = 0; j < N; ++j) pack.v[j] = x[j];
  return pack;
}

template <int N, class T> __device__ __forceinline__ bool pack_aligned(const T* x) {
  return uint64_t(x) % alignof(opframe::Pack<T, N>) == 0;
}

// Shares [0, n) among `blocks` blocks, of which this is number `block`, in packs of N that start at
// `head`. Calls use(load(i), i) for the pack at each i, and single(i) for the few elements outside.
template <int N, int IN_FLIGHT = LOADS_IN_FLIGHT, class Load, class Use, class Single>
__device__ __forceinline__ void for_each_pack(int64_t n, int64_t head, int64_t block,
                                              int64_t blocks, Load load, Use use, Single single) {
  const int64_t packs = (n - head) / N, tile = int64_t(blockDim.x) * IN_FLIGHT;
  int64_t pack = block * tile + threadIdx.x;
  for (; pack + tile - blockDim.x < packs; pack += blocks * tile) {
    decltype(load(0)) loaded[IN_FLIGHT];
#pragma unroll
    for (int u = 0; u < IN_FLIGHT; ++u) loaded[u] = load(head + (pack + u * blockDim.x) * N);
#pragma unroll
    for (int u = 0; u < IN_FLIGHT; ++u) use(loaded[u], head + (pack + u * blockDim.x) * N);
  }
  for (; pack < packs; pack += blockDim.x) use(load(head + pack * N), head + pack * N);
  if (block == 0 && threadIdx.x < n - packs * N)
    single(threadIdx.x < head ? threadIdx.x : threadIdx.x + packs * N);
}

// Calls visit(x[i], i) once for each i in [0, n), over the grid. Blocks have 32+ threads.
template <class T, class Visit>
__device__ __forceinline__ void for_each_value(const T* x, int64_t n, Visit visit) {
  constexpr int N = 16 / sizeof(T);
  for_each_pack<N>(
      n, unaligned_head(x, n), blockIdx.x, gridDim.x,
      [&](int64_t i) { return load_pack<N>(x + i, true); },
      [&](const opframe::Pack<T, N>& pack, int64_t i) {
#pragma unroll
        for (int j = 0; j < N; ++j) visit(pack.v[j], i + j);
      },
      [&](int64_t i) { visit(x[i], i); });
}

// Has the L2 cache fetch what the grid's first round of loads will read.
template <class T> __device__ __forceinline__ void prefetch_start(const T* x, int64_t n) {
  constexpr int SECTOR = 32 / sizeof(T);
  for (int round = 0; round < LOADS_IN_FLIGHT / 2; ++round) {
    const int64_t i = (round * opframe::thread_count() + opframe::thread_index()) * SECTOR;
    if (i < n) asm volatile("prefetch.global.L2 [%0];" ::"l"(x + i));
  }
}
