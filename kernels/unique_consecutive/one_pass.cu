// One pass. A block marks the elements of its tile that start a run, lists their places in shared
// memory, learns from the tiles before it how many runs came earlier, and writes its own.
#include "../common/stream.cuh"
#include "look_back.cuh"

constexpr int THREADS = 512;
// A thread has PACKS packs of N elements, a STRIPE apart. Its four counts share one 64-bit scan.
constexpr int PACKS = 4, N = 4, STRIPE = THREADS * N, TILE = STRIPE * PACKS;
// Values that a thread fetches at once, to write them out.
constexpr int BATCH = 4;

// Bit k of starts[p] says whether element k of this thread's pack p starts a run. A WHOLE tile is
// full and aligned; with no branch between them, its loads are all in flight at once.
template <bool WHOLE, typename Key>
__device__ __forceinline__ void mark(const Key* tile, int size, bool first_tile,
                                     uint32_t (&starts)[PACKS]) {
#pragma unroll
  for (int p = 0; p < PACKS; ++p) {
    const int first = p * STRIPE + threadIdx.x * N;
    const bool opens = first_tile && first == 0;
    opframe::Pack<Key, N> pack;
    if constexpr (WHOLE) pack = load_pack<N>(tile + first, true);
    else for (int k = 0; k < N; ++k) pack.v[k] = tile[min(first + k, size - 1)];
    Key before = tile[(WHOLE ? first : min(first, size)) - !opens];
    starts[p] = opens;
    for (int k = 0; k < N; before = pack.v[k++]) {
      const bool differs = pack.v[k] != before;
      starts[p] |= (differs & (WHOLE | (first + k < size))) << k;
    }
  }
}

// `out` and `counts` have room for `room` runs, and `index` and `counts` may be null. `posts` has two
// words a tile, for the number of runs and for where the latest one starts, and then the tickets.
template <typename Key, typename Index>
__global__ void __launch_bounds__(THREADS, 3)
    one_pass(const Key* __restrict__ keys, int64_t length, opframe::Sealed* posts, int64_t key,
             int64_t room, Key* __restrict__ out, Index* __restrict__ index,
             Index* __restrict__ counts, opframe::Sealed* mailbox) {
  __shared__ uint16_t places[TILE];
  __shared__ uint32_t started[TILE / N];  // the runs before each pack, above its starts
  const int& number = take_tile(reinterpret_cast<uint64_t*>(posts + 2 * gridDim.x), key);
  const auto begin = [&] { return int64_t(number) * TILE; };
  const auto size = [&] { return int(min(length - begin(), int64_t(TILE))); };
  const auto tile = [&] { return keys + begin(); };

  uint32_t starts[PACKS];
  if (size() == TILE && pack_aligned<N>(tile())) mark<true>(tile(), TILE, !number, starts);
  else mark<false>(tile(), size(), !number, starts);
  uint64_t own = 0, totals;
#pragma unroll
  for (int p = 0; p < PACKS; ++p) own |= uint64_t(__popc(starts[p])) << 16 * p;
  const uint64_t before = block_exclusive_sum(own, totals);
  post(posts, number, key, totals * 0x0001000100010001 >> 48, OWN_SUM);  // the four totals, added up

  int runs = 0;
#pragma unroll
  for (int p = 0; p < PACKS; ++p) {
    int run = runs + uint16_t(before >> 16 * p);
    if (index) started[p * THREADS + threadIdx.x] = run << N | starts[p];
    for (int k = 0; k < N; ++k) {
      if (starts[p] >> k & 1) places[run++] = p * STRIPE + threadIdx.x * N + k;
    }
    runs += uint16_t(totals >> 16 * p);
  }
  __syncthreads();  // the places are listed
  // As a sum, the latest start: a tile with none adds nothing to those before it.
  const int64_t latest = runs ? begin() + places[runs - 1] : 0;
  if (counts) post(posts + gridDim.x, number, key, latest, runs ? RUNNING_SUM : OWN_SUM);

  // The first batch of values is on its way while the block looks back.
  Key values[BATCH];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const int run = first + b * THREADS;
      if (run < runs) values[b] = tile()[places[run]];
    }
  };
  fetch(threadIdx.x);

  const bool last = number + 1 == gridDim.x;
  const int64_t earlier = look_back(posts, number, key);
  post(posts, number, key, earlier + runs, RUNNING_SUM);
  if (last && threadIdx.x == 0) mailbox->write(earlier + runs, key);

  const int kept = max(min(room - earlier, int64_t(runs)), int64_t(0));
  for (int first = threadIdx.x; first < kept; fetch(first += BATCH * THREADS)) {
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      if (first + b * THREADS < kept) out[earlier + first + b * THREADS] = values[b];
    }
  }
  for (int i = threadIdx.x; index && i < size(); i += THREADS) {
    const uint32_t pack = started[i / N];
    index[begin() + i] = earlier + (pack >> N) + __popc(pack & ((2 << i % N) - 1)) - 1;
  }
  if (!counts || kept < runs || !(runs || last)) return;
  // A run's count is written by the tile in which the next one starts, or by the last.
  for (int run = threadIdx.x + 1; run < runs; run += THREADS) {
    counts[earlier + run - 1] = places[run] - places[run - 1];
  }
  const int64_t previous = look_back(posts + gridDim.x, number, key);
  if (threadIdx.x > 0 || earlier > room) return;
  if (runs && earlier) counts[earlier - 1] = begin() + places[0] - previous;
  if (last) counts[earlier + runs - 1] = length - (runs ? latest : previous);
}
