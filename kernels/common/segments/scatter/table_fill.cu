// Join each element's term into its cell of a table. Atomics on one address take turns, so a thread
// first joins its neighbouring rows of one slot, and a block keeps the first cells that it meets,
// among which the frequent ones are, in shared memory.
#include "../../stream.cuh"
#include "../routes.cuh"
#include "table.cuh"

// As in cuda_table.py.
constexpr int THREADS = 1024, ROWS = 4;
constexpr uint32_t NO_CELL = ~0u;

// Calls visit(cell, value, row) for the elements of this block's `span` of rows, in the slab
// blockIdx.y. A thread stays in one column. Bad ids are skipped and reported.
template <bool READS_VALUES, typename T, typename Id, typename Visit>
__device__ __forceinline__ void for_each_element(const Routes<Id>& routes, const T* values,
                                                 int64_t span, Visit visit) {
  const uint32_t width = routes.width, column = threadIdx.x % width, step = THREADS / width * ROWS;
  const uint32_t first_cell = blockIdx.y * routes.slots * width + column;
  const int64_t begin = blockIdx.x * span;
  const uint32_t rows = min(span, routes.length - begin);
  const Id* ids = routes.ids + begin;
  values += (blockIdx.y * routes.length + begin) * width + column;
  const bool ids_aligned = pack_aligned<ROWS>(ids), values_aligned = width == 1 && pack_aligned<ROWS>(values);

  struct Batch {
    opframe::Pack<Id, ROWS> ids;
    opframe::Pack<T, ROWS> values;
  };
  const auto load = [&](uint32_t row) {
    Batch batch{};
    const bool whole = row + ROWS <= rows;
    if (whole && ids_aligned) batch.ids = load_pack<ROWS>(ids + row, true);
    else for (int i = 0; i < ROWS; ++i) batch.ids.v[i] = ids[min(row + i, rows - 1)];
    if (!READS_VALUES) return batch;
    if (whole && values_aligned) batch.values = load_pack<ROWS>(values + row, true);
    else for (int i = 0; i < ROWS; ++i) batch.values.v[i] = values[min(row + i, rows - 1) * width];
    return batch;
  };

  uint32_t row = threadIdx.x / width * ROWS, bad_row = rows;
  if (row >= step) return;
  for (Batch next = load(row); row < rows; row += step) {
    const Batch batch = next;
    next = load(row + step);
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      const uint64_t slot = routes.slot_of(batch.ids.v[i]);
      if (row + i >= rows) break;
      if (slot >= routes.slots) bad_row = row + i;
      else visit(first_cell + uint32_t(slot) * width, batch.values.v[i], begin + row + i);
    }
  }
  if (bad_row < rows) routes.report(ids[bad_row]);
}

// Where one unit cannot serve all the terms, find each cell's top. Otherwise it ends at once.
template <typename T, typename Id>
__global__ void __launch_bounds__(THREADS)
    find_tops(Routes<Id> routes, const T* __restrict__ values, int64_t span, Table table, double alpha) {
  if (!Scale(table.exponents, table.exponent_count, routes.length).per_cell) return;
  for_each_element<true>(routes, values, span, [&](uint32_t cell, T value, int64_t) {
    const double term = widen(value);
    const uint32_t exponent = exponent_of(term);
    // Both updates only ever raise a top, so a stale look at it costs one atomic too many.
    uint32_t* top = table.tops + cell;
    if (exponent == NOT_FINITE) {
      const uint32_t flags = (term < 0 ? 0 : PLUS_INFINITY) | (term > 0 ? 0 : MINUS_INFINITY);
      if (flags & ~*top) atomicOr(top, flags);
    } else if (exponent > *top && !is_minus_zero(alpha < 0 ? -term : term)) {
      atomicMax(top, exponent);
    }
  });
}

// 2^bits terms in shared memory. If a slab has no more cells than that, each has 2^copy_bits entries,
// which the lanes share out. Otherwise copy_bits is -1, and an entry is for the first cell to claim it.
template <typename Term>
struct Cache {
  int bits, copy_bits;
  uint32_t first_cell;

  __device__ void clear() const {
    for (int entry = threadIdx.x; entry < 1 << bits; entry += THREADS) {
      *owner(entry) = NO_CELL;
      for (int i = 0; i < 2 * Term::WORDS; ++i) *half(entry, i) = 0;
    }
  }

  // Says whether the cell has an entry.
  __device__ bool join(uint32_t cell, const Term& term) const {
    int entry = (cell - first_cell) << max(copy_bits, 0) | (threadIdx.x & ((1 << max(copy_bits, 0)) - 1));
    if (copy_bits < 0) {
      // Each block hashes its own way, so that two frequent cells rarely collide.
      entry = cell * (0x9e3779b1u + blockIdx.x * 0x3c6ef372u) >> (32 - bits);
      uint32_t claimed = *static_cast<volatile uint32_t*>(owner(entry));
      if (claimed == NO_CELL) claimed = atomicCAS(owner(entry), NO_CELL, cell);
      if (claimed != NO_CELL && claimed != cell) return false;
    }
    if constexpr (Term::EXTREME) {
      uint64_t* word = opframe::shared<uint64_t>() + entry;
      if (term.words[0] > *static_cast<volatile uint64_t*>(word)) atomicMax(word, term.words[0]);
    } else {
      // Here only 32-bit additions are single instructions, so each carry is added by hand.
#pragma unroll
      for (int w = 0; w < Term::WORDS; ++w) {
        const uint32_t low = term.words[w], high = term.words[w] >> 32;
        const bool carry = low && atomicAdd(half(entry, 2 * w), low) > ~low;
        if (high + carry) atomicAdd(half(entry, 2 * w + 1), high + carry);
      }
    }
    return true;
  }

  __device__ void flush(const Table& table) const {
    for (int entry = threadIdx.x; entry < 1 << bits; entry += THREADS) {
      Term term;
      for (int w = 0; w < Term::WORDS; ++w) {
        term.words[w] = Term::EXTREME ? opframe::shared<uint64_t>()[entry]
                                      : uint64_t(*half(entry, 2 * w + 1)) << 32 | *half(entry, 2 * w);
      }
      for (int bit = 0; bit < copy_bits; ++bit) {
        Term other;
        for (int w = 0; w < Term::WORDS; ++w) other.words[w] = __shfl_xor_sync(~0u, term.words[w], 1 << bit);
        term.join(other);
      }
      if (copy_bits < 0) term.join_into(table, *owner(entry));
      else if (entry % (1 << copy_bits) == 0) term.join_into(table, first_cell + (entry >> copy_bits));
    }
  }

 private:
  __device__ uint32_t* half(int entry, int i) const { return opframe::shared<uint32_t>() + (i << bits) + entry; }
  __device__ uint32_t* owner(int entry) const { return half(entry, 2 * Term::WORDS); }
};

template <typename T, typename Id, int POOL>
__global__ void __launch_bounds__(THREADS) fill_table(Routes<Id> routes, const T* __restrict__ values,
                                                      int64_t span, Table table, int cache_bits, int copy_bits) {
  using Sum = Term<T, POOL>;
  const Scale scale(table.exponents, table.exponent_count, routes.length);
  const Cache<Sum> cache{cache_bits, copy_bits, uint32_t(blockIdx.y * routes.slots * routes.width)};
  cache.clear();
  __syncthreads();  // the cache is clear

  uint32_t run_cell = NO_CELL;
  Sum run;
  const auto end_run = [&] {
    if (run_cell != NO_CELL && !cache.join(run_cell, run)) run.join_into(table, run_cell);
  };
  for_each_element<POOL != COUNT>(routes, values, span, [&](uint32_t cell, T value, int64_t row) {
    const int top = Sum::SCALED && scale.per_cell ? table.tops[cell] : scale.top;
    Sum term = Sum::of(value, row, scale, top);
    if (cell == run_cell) term.join(run);
    else end_run();
    run_cell = cell, run = term;
  });
  end_run();
  __syncthreads();  // the cache is complete
  cache.flush(table);
}
