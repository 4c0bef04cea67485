// The values at given ranks of rows that are too long for a block. A sample gives each rank a
// window of keys. The row's blocks then count its keys in equal bins over that window, with one
// more on each side for all the rest, and the rank's bin becomes the window. Once few keys are
// inside, a last pass collects them for one block to select from. Most rows take two passes, and a
// misleading sample costs only more of them.
#include "held.cuh"
#include "tile.cuh"

__device__ __forceinline__ uint32_t scrambled(uint32_t number) {
  number = (number + 1) * 0x9e3779b1u;
  number = (number ^ number >> 15) * 0x85ebca6bu;
  return (number ^ number >> 13) * 0xc2b2ae35u;
}

// A block for each target. It takes one sample from each of `samples` equal parts of the row, at a
// scrambled place so that no period is in step with them.
template <class T>
__global__ void __launch_bounds__(THREADS)
    bracket_ranks(const T* __restrict__ x, int64_t length, int samples, Scratch<Key<T>> scratch,
                  Wanted<T> wanted) {
  using K = Key<T>;
  const int64_t row = blockIdx.x / uint32_t(wanted.count);
  const int i = blockIdx.x % uint32_t(wanted.count);
  const Order<T> order = wanted.order();
  const uint32_t part = length / samples;
  Held<K, WHOLE_BLOCK> held(0, order.last);
  held.template fill<1>(samples / QUAD, [&](int q, Quad<K>(&batch)[1]) {
    T values[QUAD];
#pragma unroll
    for (int j = 0; j < QUAD; ++j) {
      const uint32_t sample = q * QUAD + j;
      const uint32_t place = uint64_t(scrambled(sample + uint32_t(row) * samples)) * part >> 32;
      values[j] = x[row * length + int64_t(sample) * part + place];
    }
#pragma unroll
    for (int j = 0; j < QUAD; ++j) batch[0].v[j] = order.key(values[j]);
  });
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
    scratch.bins[int64_t(blockIdx.x) * BINS + bin] = 0;
  }

  // The window spans four standard deviations each way.
  const auto range = held.range();
  const int others = samples - Block::sum(held.lasts);
  const float q = wanted.k >= 0 ? float(wanted.k) / float(length) : float(wanted.q[i]);
  const float n = wanted.counts_nans() ? others : samples, margin = 4 * sqrtf(n * q * (1 - q)) + 3;
  const int ranks[2] = {int(n * q - margin), int(n * q + margin)};
  K low = 0, high = order.last;
#pragma unroll 1
  for (int end = 0; end < 2 && others; ++end) {
    const int rank = max(min(end ? ranks[1] : ranks[0], others - 1), 0);
    const auto window =
        held.select(range, rank, [](const auto& window) { return window.inside <= 8; });
    if (end) high = min(window.high, order.last);
    else low = window.low;
  }
  // The row's own ends lie beyond the sample's.
  const K span = high - low;
  if (ranks[0] <= 0) low -= min(span, low);
  if (ranks[1] >= others - 1) high += min(span, K(order.last - high));

  if (threadIdx.x) return;
  Search<K>& search = scratch.search(row);
  search.targets[i] = Target<K>::starting({low, high}, {}, COUNT, false);
  if (i == 0) search.tickets = search.spans_done = search.passes_done = 0, search.lasts = 0;
}

// `spans` blocks for each row, which make all the passes. A block takes its work by ticket, so it
// waits only for blocks that have started. The one that ends a pass prepares the next.
template <class T>
__global__ void __launch_bounds__(THREADS, 2)
    narrow_ranks(const T* __restrict__ x, int64_t length, uint32_t spans, Scratch<Key<T>> scratch,
                 Wanted<T> wanted) {
  using K = Key<T>;
  constexpr int SLOTS = Tile<T>::SLOTS;
  __shared__ Target<K> targets[MAX_TARGETS];
  __shared__ uint32_t ticket, ends_pass;
  uint32_t* bins = opframe::shared<uint32_t>();
  const int64_t number = blockIdx.x / spans, first_target = number * wanted.count;
  const int count = wanted.count;
  const Row<T, int64_t> row{x + number * length, length};
  const Order<T> order = wanted.order();
  const int tiles = (row.lead() + length + SLOTS - 1) / SLOTS;
  Search<K>& search = scratch.search(number);
  for (int bin = threadIdx.x; bin < count * BINS; bin += THREADS) bins[bin] = 0;

  for (;;) {
    if (threadIdx.x == 0) {
      ticket = atomicAdd(&search.tickets, 1u);
      while (*static_cast<volatile uint32_t*>(&search.passes_done) < ticket / spans) {
        __nanosleep(50);
      }
      __threadfence();
    }
    __syncthreads();  // the last pass's results can be read
    const uint32_t pass = ticket / spans, span = ticket % spans;
    if (threadIdx.x < count) {
      const Target<K>& stored = search.targets[threadIdx.x];
      targets[threadIdx.x] =
          Target<K>::starting(stored.window, stored.place, stored.step, stored.next_is_outside);
    }
    __syncthreads();  // the block has its own copy of the targets, in which it gathers
    bool counts = false, rests = true;
    for (int i = 0; i < count; ++i) {
      counts |= targets[i].step == COUNT;
      rests &= targets[i].step == REST;
    }
    if (rests) return;

    uint32_t lasts = 0;
    for (int turn = span; turn < tiles; turn += spans) {
      // Every other pass goes backwards, and starts with what the cache still has.
      const int64_t first_quad = int64_t(pass % 2 ? tiles - 1 - turn : turn) * (SLOTS / QUAD);
      Tile<T> tile;
      tile.start = first_quad * QUAD - row.lead();
      row.read(order, [&](int u) { return first_quad + u * THREADS + threadIdx.x; }, tile.quads);
      if (pass == 0) lasts += tile.count_lasts(order.last);
      for (int i = 0; i < count; ++i) {
        const int64_t list = (first_target + i) * scratch.capacity;
        tile.take_step(
            targets[i], pass == 0, bins + i * BINS,
            {&search.targets[i].collected, scratch.keys + list, scratch.positions + list});
      }
    }
    lasts = opframe::warp_sum(lasts);
    if (threadIdx.x % 32 == 0 && lasts) atomicAdd(&search.lasts, uint64_t(lasts));
    __syncthreads();  // the span is read

    if (threadIdx.x < count && pass > 0) {
      const Target<K>& own = targets[threadIdx.x];
      Target<K>& stored = search.targets[threadIdx.x];
      if (own.step == COUNT) {
        atomicMin(&stored.above_low, own.above_low);
        atomicMin(&stored.below_high, own.below_high);
      } else {
        atomicMin(&stored.gap, own.gap);
        atomicMin(&stored.first, own.first);
      }
    }
    if (!counts) return;  // The last pass has as many tickets as there are blocks.
    for (int bin = threadIdx.x; bin < count * BINS; bin += THREADS) {
      if (bins[bin]) atomicAdd(scratch.bins + first_target * BINS + bin, uint64_t(bins[bin]));
      bins[bin] = 0;
    }
    __syncthreads();  // the block has added all that it gathered
    if (threadIdx.x == 0) {
      __threadfence();
      ends_pass = atomicAdd(&search.spans_done, 1u) % spans == spans - 1;
      __threadfence();
    }
    __syncthreads();  // every thread can tell
    if (!ends_pass) continue;

    const uint64_t row_lasts = search.lasts - (int64_t(tiles) * SLOTS - length);
    for (int i = 0; i < count; ++i) {
      if (targets[i].step == COUNT) {
        advance(search.targets[i], scratch.bins + (first_target + i) * BINS, i, pass == 0, length,
                row_lasts, scratch.capacity, wanted);
      } else if (threadIdx.x == 0) {
        search.targets[i].step = REST;
      }
    }
    __syncthreads();  // the bins are clear
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(&search.passes_done, 1u);
    }
  }
}

// A block for each target.
template <class T>
__global__ void __launch_bounds__(THREADS) answer_ranks(const T* __restrict__ x, int64_t length,
                                                        Scratch<Key<T>> scratch, Wanted<T> wanted) {
  using K = Key<T>;
  const int64_t row = blockIdx.x / uint32_t(wanted.count), list = blockIdx.x * scratch.capacity;
  const int i = blockIdx.x % uint32_t(wanted.count);
  const Target<K> target = scratch.search(row).targets[i];
  const uint64_t rank = target.place.rank - target.window.below;
  K key = target.window.low, next = key;
  uint64_t position = target.first;
  if (target.window.low < target.window.high) {
    const Order<K> plain(0);
    Held<K, WHOLE_BLOCK> held(0, plain.last);
    held.load(Row<K>{scratch.keys + list, int(target.window.inside)}, plain);
    const auto at = held.at_rank(held.range(), rank, 0, wanted.needs_next(target.place));
    key = at.key, next = at.next;
    if (wanted.indices) {
      held.each([&](K other, uint32_t slot) {
        if (other == key) position = min(position, scratch.positions[list + slot]);
      });
      position = Block::min(position);
    }
  }
  if (target.next_is_outside) next = target.window.high + 1 + target.gap;
  if (threadIdx.x == 0) {
    wanted.answer(i, row, target.place, key, next, position, x + row * length + position);
  }
}
