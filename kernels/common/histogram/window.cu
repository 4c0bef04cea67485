// A histogram whose bins fit in shared memory. Each block counts its share of x into a private
// window of bins, and adds that to the table at the end. Blocks along y hold successive windows and
// read the same data at about the same time, so all but one find it in the L2 cache.
#include "../cluster.cuh"
#include "window.cuh"
#include "zeroing.cuh"

// Adds this block's share of x to the window, and calls missed(id, term) for the ids outside it.
template <int SUM, class T, class W, class Missed>
__device__ __forceinline__ void fill(Window<SUM>& window, const T* x, const W* weights, int64_t n,
                                     const Scale& scale, Largest<T>& largest, Missed missed) {
  for_each_term<SUM, uint32_t>(
      x, weights, n, scale, largest, [&](const auto& ids) { return window.needs_care(ids); },
      [&](uint32_t id, Partial<SUM> term, bool carefully) {
        if (!window.add(id, term, carefully)) missed(id, term);
      });
}

// For a table that is already zero, unless `bins` is only a `guess`. Then the host is waiting, so
// the first block to start zeroes it. And a sample, at positions that are new in every call, ends
// the kernel at once if it refutes the guess, or else says how many copies a weighted bin can have.
template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024)
    count_in_window(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                    Total<SUM>* table, int64_t bins, Reply reply, opframe::Verdict* verdict,
                    uint32_t width, uint32_t room, bool guess) {
  Largest<T> largest(x, bins, reply);
  IdOf<T> sampled = 0;
  FirstBlockZeroes zeroing;
  if (guess) {
    sampled = id_of(x[sample_position(reply.key + threadIdx.x, n)]);
    zeroing.claim(reply);
    // The memory would otherwise be idle until the sample is in.
    if constexpr (!is_weighted<SUM>) prefetch_start(x, n);
  }
  const uint32_t first = blockIdx.y * width;
  width = min(width, uint32_t(bins - first));
  Window<SUM> window;
  if constexpr (!is_weighted<SUM>) window.open(first, width, room, 0);
  if (guess) {
    sampled = opframe::block_max(sampled);
    if (sampled >= bins) {
      if (!opframe::thread_index()) reply.send(as_signed(sampled), bins, 0);
      return;
    }
    width = min(width, uint32_t(sampled + sampled / 8 + 1));
    zeroing.run(table, largest);
  }
  if constexpr (is_weighted<SUM>)
    window.open(first, width, SUM == FLOAT ? room - room / BUSY_SHARE : room, n / gridDim.x);
  __syncthreads();
  if constexpr (SUM == FLOAT)
    if (window.can_crowd()) window.copy_busy_bins(narrow<uint32_t>(x[sample_position(threadIdx.x, n)]), room);

  // A random sample leaves about one id in a thousand above it. Those go straight to the table.
  const uint32_t stragglers = is_weighted<SUM> && guess ? bins : 0;
  fill(window, x, weights, n, Scale(exponents, n, bins), largest, [&](uint32_t id, Partial<SUM> term) {
    if (id < stragglers) largest.await_zeros(), table_add(table + id, term);
  });
  if (threadIdx.x == 0) largest.await_zeros();
  __syncthreads();
  // Before the last additions, so that the host gets going meanwhile.
  largest.publish(verdict, sampled);
  if (!is_weighted<SUM> && guess && largest.value < window.width) window.width = largest.value + 1;
  window.add_to(table);
}

// For a small x and one window. The grid is a cluster, so it can wait for itself to zero the table,
// which saves the host a call to the driver.
template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024) IN_CLUSTERS
    count_in_cluster(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                     Total<SUM>* table, int64_t bins, Reply reply, opframe::Verdict* verdict,
                     uint32_t room) {
  reply.list_size = 0;
  Largest<T> largest(x, bins, reply);
  zero_table(table, bins, reply.summary, opframe::thread_index(), opframe::thread_count());
  Window<SUM> window;
  window.open(0, bins, room, n / gridDim.x);
  __syncthreads();
  fill(window, x, weights, n, Scale(exponents, n, bins), largest, [](auto, auto) {});
  sync_cluster();
  largest.publish(verdict);
  window.add_to(table);
}

// For a tiny x. One block needs no atomics on the table, and has no other to wait for.
template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024)
    count_in_block(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                   Total<SUM>* table, int64_t bins, Reply reply, opframe::Verdict* verdict,
                   uint32_t room) {
  Largest<T> largest(x, bins, Reply{});
  Window<SUM> window;
  window.open(0, bins, room, n / gridDim.x);
  __syncthreads();
  fill(window, x, weights, n, Scale(exponents, n, bins), largest, [](auto, auto) {});
  largest.publish(verdict);
  const int64_t top = as_signed(opframe::block_max(largest.value));  // It also synchronizes.
  if (reply.answer && threadIdx.x == 0) reply.send(top, bins, 0);
  window.close([&](uint32_t bin, Partial<SUM> sum) { table[bin] = sum; });
}
