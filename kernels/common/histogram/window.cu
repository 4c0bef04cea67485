// A histogram whose bins fit in shared memory. Each block counts its share of x into a private
// window of bins, and adds that to the table at the end. Blocks along y hold successive windows and
// read the same data at the same time, so all but one find it in the L2 cache.
#include "largest.cuh"
#include "terms.cuh"

constexpr int CLUSTER_BLOCKS = 8;

// Shared memory has `room` bins. If `bins` is only a `guess`, a sample narrows the window, or ends
// the kernel at once by showing that the guess is too small. `before_flush` is called by every
// thread before the block adds to the table.
template <class T, class W, int SUM, class BeforeFlush>
__device__ __forceinline__ void count_window(const T* x, const W* weights, int64_t n,
                                             const Exponents* exponents, Total<SUM>* table,
                                             int64_t bins, int64_t* mailbox,
                                             opframe::Verdict* verdict, uint32_t window,
                                             uint32_t room, bool guess, BeforeFlush before_flush) {
  using Id = opframe::bits_t<T>;
  const uint32_t first = blockIdx.y * window;
  uint32_t width = min(int64_t(window), bins - first);
  if (guess) {
    const Id sampled = sample_largest(x, n);
    if (sampled >= bins) return publish_largest<T>(sampled, bins, mailbox, nullptr);
    width = min(width, uint32_t(sampled + sampled / 8 + 1));
  }
  const Id stragglers = guess ? bins : 0;  // Ids below this that miss the window go to the table.

  // A weighted bin has 2^shift copies, so that threads seldom meet at a 64-bit atomic. Zeroing and
  // merging them must cost less than counting does.
  int shift = 0;
  if constexpr (is_weighted<SUM>) {
    const uint32_t copies = uint32_t(min(int64_t(room), n / gridDim.x / 4)) / max(width, 1u);
    shift = 31 - __clz(min(max(copies, 1u), blockDim.x));
  }
  Partial<SUM>* partial = opframe::shared<Partial<SUM>>();
  for (uint32_t i = threadIdx.x; i < width << shift; i += blockDim.x) partial[i] = {};
  __syncthreads();

  Partial<SUM>* mine = partial + (threadIdx.x & ((1 << shift) - 1));
  const Scale scale(exponents, n, bins);
  const Id largest = for_each_term<SUM>(x, weights, n, scale, [&](Id id, Partial<SUM> term) {
    if (id - first < width) shared_add(mine + (uint32_t(id - first) << shift), term);
    else if (id < stragglers) table_add(table + id, term);
  });
  __syncthreads();

  for (int level = shift - 1; level >= 0; --level) {
    for (uint32_t i = threadIdx.x; i < width << level; i += blockDim.x) {
      const uint32_t at = (i >> level << shift) + (i & ((1 << level) - 1));
      partial[at] = partial[at] + partial[at + (1 << level)];
    }
    __syncthreads();
  }
  before_flush();
  for (uint32_t bin = threadIdx.x; bin < width; bin += blockDim.x)
    if (const Partial<SUM> sum = partial[bin << shift]) table_add(table + first + bin, sum);
  publish_largest<T>(largest, bins, mailbox, verdict);
}

// For a table that is already zero.
template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024)
    count_in_window(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                    Total<SUM>* table, int64_t bins, int64_t* mailbox, opframe::Verdict* verdict,
                    uint32_t window, uint32_t room, bool guess) {
  count_window<T, W, SUM>(x, weights, n, exponents, table, bins, mailbox, verdict, window, room,
                          guess, [] {});
}

// For a small x and one window. The grid is a cluster (before sm_90, one block), so it can wait for
// itself to zero the table, which saves the host a call to the driver.
template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024)
#if __CUDA_ARCH__ >= 900
    __cluster_dims__(CLUSTER_BLOCKS, 1, 1)
#endif
        count_in_cluster(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                         Total<SUM>* table, int64_t bins, int64_t* mailbox,
                         opframe::Verdict* verdict, uint32_t room) {
  for (int64_t bin = opframe::thread_index(); bin < bins; bin += opframe::thread_count())
    table[bin] = {};
  count_window<T, W, SUM>(x, weights, n, exponents, table, bins, mailbox, verdict, bins, room, false, [] {
#if __CUDA_ARCH__ >= 900
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
#endif
  });
}
