// A histogram whose bins fit in shared memory. Each block counts its share of x into a private
// window of bins, and adds that to the table at the end. Blocks along y hold successive windows and
// read the same data at the same time, so all but one find it in the L2 cache.
#include "largest.cuh"
#include "terms.cuh"

// Shared memory has `room` bins. If `bins` is only a `guess`, a sample narrows the window, or ends
// the kernel at once by showing that the guess is too small. A lone block whose window covers all
// the bins `overwrites` the table, which then need not be zeroed.
template <class T, class W, int SUM>
__global__ void __launch_bounds__(1024)
    count_in_window(const T* x, const W* weights, int64_t n, const Exponents* exponents,
                    Total<SUM>* table, int64_t bins, int64_t* mailbox, opframe::Verdict* verdict,
                    uint32_t window, uint32_t room, bool guess, bool overwrites) {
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
    if (id - first < width) add_to(mine + (uint32_t(id - first) << shift), term);
    else if (id < stragglers) add_to(table + id, term);
  });
  __syncthreads();

  for (int level = shift - 1; level >= 0; --level) {
    for (uint32_t i = threadIdx.x; i < width << level; i += blockDim.x) {
      const uint32_t at = (i >> level << shift) + (i & ((1 << level) - 1));
      partial[at] = partial[at] + partial[at + (1 << level)];
    }
    __syncthreads();
  }
  for (uint32_t bin = threadIdx.x; bin < width; bin += blockDim.x) {
    const Partial<SUM> sum = partial[bin << shift];
    if (overwrites) table[bin] = sum;
    else if (sum) add_to(table + first + bin, sum);
  }
  publish_largest<T>(largest, bins, mailbox, verdict);
}
