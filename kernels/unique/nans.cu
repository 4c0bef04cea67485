// All NaNs have one key, and so come out as one group, the last. This gives each its own.
#include "../common/compact/tile.cuh"
#include "outputs.cuh"

template <typename Bits>
__global__ void __launch_bounds__(MARK_THREADS)
    mark_nans(Marks marks, const Bits* __restrict__ x, Kind kind) {
  mark(
      marks, [=](int64_t i) { return x[i]; },
      [=](Bits bits) { return key_of(bits, kind) == opframe::MAX_KEY<Bits>; });
}

template <typename Bits>
__global__ void __launch_bounds__(TILE_THREADS)
    write_nans(Marks marks, const Bits* __restrict__ x, int64_t first_rank, Outputs<Bits> out) {
  const Tile tile(marks);
  tile.list();
  for (int k = tile.lane; k < tile.count; k += 32) {
    const int64_t i = tile.marked(k), rank = first_rank + tile.rank + k;
    if (out.values) out.values[rank] = x[i];
    if (out.firsts) out.firsts.set(rank, i);
    if (out.inverse) out.inverse.set(i, rank);
    if (out.counts) out.counts.set(rank, 1);
  }
}
