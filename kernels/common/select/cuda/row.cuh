// A row as keys, the wanted end first. It is read in aligned quads of four elements, wherever it
// starts: the slots of a quad that lie outside the row hold the last key.
#pragma once

#include <opframe/keys.cuh>

constexpr int QUAD = 4;
template <class T> using Key = opframe::key_t<T>;
template <class K> using Quad = opframe::Pack<K, QUAD>;

// `flip` is the bits to complement in each key: all of them for the largest first, and the sign for
// a signed integer, which kernels know as the unsigned T of its width.
template <class T> struct Order {
  Key<T> flip, last;

  __device__ explicit Order(uint64_t flip) : flip(flip), last(opframe::MAX_KEY<T>) {
    if constexpr (opframe::is_floating<T>) {
      if (flip) last = key(T(opframe::bit_cast<float>(0xff800000u)));  // -inf
    }
  }
  __device__ Key<T> key(T value) const { return opframe::to_key(value) ^ flip; }
  __device__ T value(Key<T> key) const { return opframe::from_key<T>(key ^ flip); }

  // The element that has this key. Only a zero or a NaN has bits that its key does not tell.
  __device__ T element(Key<T> key, const T* place) const {
    const T found = value(key);
    if constexpr (opframe::is_floating<T>) {
      const opframe::accumulator_t<T> number = found;
      if (!(number < 0 || number > 0)) return *place;
    }
    return found;
  }
};

template <class T, class Index = int> struct Row {
  const T* values;
  Index length;
  Index stride = 1;  // With any other, quads start at the row's start and are read value by value.

  __device__ const T* at(Index position) const { return values + position * stride; }

  // How many slots of the first quad lie before the row.
  __device__ int lead() const { return stride == 1 ? uint64_t(values) / sizeof(T) % QUAD : 0; }
  __device__ Index quads() const { return (lead() + length + QUAD - 1) / QUAD; }

  // Reads quad number quad_at(u) into keys[u], with all the loads in flight at once.
  template <int N, class QuadAt>
  __device__ __forceinline__ void read(Order<T> order, QuadAt quad_at,
                                       Quad<Key<T>> (&keys)[N]) const {
    using Bits = opframe::bits_t<T>;
    using Unsigned = opframe::bits_t<Index>;
    const auto* aligned = reinterpret_cast<const Quad<Bits>*>(values - lead());
    const Bits filler = opframe::bit_cast<Bits>(order.value(order.last));
    const Unsigned slots = lead() + length, first_whole = lead() > 0;
    const Unsigned wholes = stride == 1 ? max(slots / QUAD, first_whole) - first_whole : 0;
    Quad<Bits> loaded[N];
    Unsigned number[N];
#pragma unroll
    for (int u = 0; u < N; ++u) {
      number[u] = quad_at(u);
      loaded[u] = {{filler, filler, filler, filler}};
      if (number[u] - first_whole < wholes) loaded[u] = aligned[number[u]];
    }
    if (wholes * QUAD < slots) {
#pragma unroll
      for (int u = 0; u < N; ++u) {
        if (number[u] - first_whole < wholes || number[u] > slots / QUAD) continue;
#pragma unroll
        for (int j = 0; j < QUAD; ++j) {
          const Unsigned position = number[u] * QUAD + j - lead();
          if (position < Unsigned(length)) loaded[u].v[j] = opframe::bit_cast<Bits>(*at(position));
        }
      }
    }
#pragma unroll
    for (int u = 0; u < N; ++u) {
#pragma unroll
      for (int j = 0; j < QUAD; ++j) keys[u].v[j] = order.key(opframe::bit_cast<T>(loaded[u].v[j]));
    }
  }
};

// A row of `x`, which is (outer, length, inner). Only small arrays have an `inner` over 1.
template <class T>
__device__ __forceinline__ Row<T> row_of(const T* x, int number, int length, int inner) {
  if (inner == 1) return {x + int64_t(number) * length, length};
  return {x + (number / inner * (length - 1) * inner + number), length, inner};
}
