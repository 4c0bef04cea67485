// The later launches of buckets.cuh. `table` has a range for each bucket that is shared. There and in
// shared memory, sum v of the cell at `place` is number place * V + v.
#include "../../prefetch.cuh"
#include "buckets_read.cuh"

// Raises top_of(number) to cover each of the job's terms. Every thread of the block calls.
template <typename T, int V, typename TopOf>
__device__ __forceinline__ void raise_tops(const Buckets& buckets, Job job, double alpha, TopOf top_of) {
  using Item = opframe::Pack<T, V>;
  for_each_item<Item>(buckets, job, [&](uint32_t place, Item item, bool is_own) {
#pragma unroll
    for (int v = 0; v < V; ++v) {
      if (is_own) raise_top(top_of(place * V + v), widen(item.v[v]), alpha);
    }
  });
}

// Clears the table's words and, where one unit cannot serve all the terms, finds its tops.
template <typename T, int POOL, int V>
__global__ void __launch_bounds__(THREADS)
    start_shares(Buckets buckets, Table table, Widened<T> alpha, opframe::Verdict* verdict) {
  using Sum = Term<T, POOL>;
  opframe::settle(verdict);
  const Summary summary = *buckets.summary;
  for (uint32_t number = blockIdx.x; number < summary.shared_jobs; number += gridDim.x) {
    const Job job = buckets.jobs[number];
    const uint32_t size = buckets.size * V, first = job.range * size;
    for (uint32_t i = job.share * THREADS + threadIdx.x; i < size; i += job.shares * THREADS) {
      for (int w = 0; w < Sum::WORDS; ++w) table.words[w * table.cells + first + i] = 0;
    }
    if constexpr (Sum::SCALED) {
      if (summary.common_top != Scale<T>::PER_CELL) continue;
      raise_tops<T, V>(buckets, job, alpha, [&](uint32_t i) { return table.tops + first + i; });
    }
  }
}

// A bucket's sums in shared memory. Lanes are a pack apart, and so in runs of neighbouring cells they
// would meet in a few banks, but for the gaps. cuda_buckets.py leaves room for those.
template <typename Sum>
struct SharedSums {
  SharedCell<Sum>* memory = shared_cells<Sum>();

  __device__ SharedCell<Sum>& operator[](uint32_t i) const { return memory[i + i / 32]; }
  __device__ void clear(uint32_t size) const {
    const uint32_t units = ((size + size / 32) * sizeof(*memory) + 15) / 16;
#pragma unroll 1
    for (uint32_t unit = threadIdx.x; unit < units; unit += THREADS) reinterpret_cast<uint4*>(memory)[unit] = {};
  }
};

// A block for each job, and some to spare. Of a bucket's shares, the last to end writes the result.
template <typename T, int POOL, int V>
__global__ void __launch_bounds__(THREADS)
    reduce_buckets(Buckets buckets, Table table, int64_t length, const T* base, Widened<T> alpha, T* out) {
  using Sum = Term<T, POOL>;
  using Item = Moved<T, POOL, V>;
  const Summary summary = *buckets.summary;
  if (blockIdx.x >= summary.jobs) return;
  const Job job = buckets.jobs[blockIdx.x];
  const bool per_cell = Sum::SCALED && summary.common_top == Scale<T>::PER_CELL, is_shared = job.shares > 1;
  const uint32_t first_cell = buckets.first_cell(job.bucket), in_table = job.range * buckets.size * V;
  const uint32_t cells = min(buckets.first_cell(job.bucket + 1), buckets.cells) - first_cell, size = cells * V;
  const auto in_result = [&](uint32_t i) { return buckets.element(first_cell + i / V) * V + i % V; };
  const SharedSums<Sum> sums;
  sums.clear(size);

  if constexpr (Sum::SCALED) {
    if (per_cell && is_shared) {
      __syncthreads();  // the sums are clear
      for (uint32_t i = threadIdx.x; i < size; i += THREADS) sums[i].top = table.tops[in_table + i];
    } else if (per_cell) {
      raise_tops<T, V>(buckets, job, alpha, [&](uint32_t i) { return &sums[i].top; });
    }
  }

  const auto reduce = [&](auto scale_of) {
    struct Joined {
      Sum v[V];
    };
    Run<Joined> run{threadIdx.x % cells};
    const auto emit = [&](uint32_t place, const Joined& joined) {
#pragma unroll
      for (int v = 0; v < V; ++v) sums[place * V + v].join(joined.v[v]);
    };
    for_each_item<Item>(buckets, job, [&](uint32_t place, Item item, bool is_own) {
      run.move_to(is_own ? place : run.cell, emit);
#pragma unroll
      for (int v = 0; v < V; ++v) {
        Sum term;
        if constexpr (Sum::EXTREME) term = {item.v[v]};
        else term = Sum::of(item.v[v], 0, scale_of(run.cell * V + v));
        if (is_own) run.sum.v[v].join(term);
      }
    });
    run.end(emit);
#pragma unroll 1
    for (uint32_t i = threadIdx.x * V; base && i < size; i += THREADS * V) prefetch_to_l2(base + in_result(i));
    __syncthreads();  // the sums are complete

    if (is_shared) {
      for (uint32_t i = threadIdx.x; i < size; i += THREADS) table.join(in_table + i, sums[i].total());
      if (!is_last_block(buckets.shares_done + job.range, job.shares)) return;
    }
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < size; i += THREADS) {
      const Sum sum = is_shared ? table.total<Sum>(in_table + i) : sums[i].total();
      sum.store(out, base, in_result(i), scale_of(i), alpha, per_cell && sums[i].top);
    }
  };
  if (per_cell) reduce([&](uint32_t i) { return Scale<T>(length, sums[i].top); });
  else reduce([common = Scale<T>(length, summary.common_top)](uint32_t) { return common; });
}
