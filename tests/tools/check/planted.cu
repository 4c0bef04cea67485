// A count of ids, and sums of rows. Each has the bug that BUG names: see test_planted_bugs.py.

enum Bug {
  NONE, PLAIN_ADD, NO_GRID_STRIDE, BLOCK_INDEX_LEFT_OUT, SHORT_INDEX, SHARED_NOT_CLEARED,
  BAD_ID_UNREPORTED, BAD_ID_WRITTEN, FIRST_WARP_ONLY, NO_BARRIER
};
constexpr int BINS = 8;

template <int BUG>
__global__ void count(const int64_t* x, int64_t n, uint64_t* out, opframe::Verdict* verdict) {
  const int64_t first = BUG == BLOCK_INDEX_LEFT_OUT ? threadIdx.x : opframe::thread_index();
  for (int64_t i = first; i < n; i += opframe::thread_count()) {
    const int64_t id = x[BUG == SHORT_INDEX ? uint16_t(i) : i];
    const bool bad = id < 0 || id >= BINS;
    if (bad && BUG != BAD_ID_UNREPORTED) opframe::report(verdict, id);
    if (bad && BUG != BAD_ID_WRITTEN) continue;
    if (BUG == PLAIN_ADD) out[id] += 1;
    else atomicAdd(out + id, 1);
    if (BUG == NO_GRID_STRIDE) break;
  }
}

template <int BUG> __global__ void sum_rows(const int64_t* x, int64_t width, uint64_t* out) {
  __shared__ uint64_t total;
  const int64_t row = blockIdx.x + blockIdx.y;
  if (threadIdx.x == 0 && BUG != SHARED_NOT_CLEARED) total = 0;
  __syncthreads();
  uint64_t own = 0;
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) own += x[row * width + i];
  if (own && (threadIdx.x < 32 || BUG != FIRST_WARP_ONLY)) atomicAdd(&total, own);
  if (BUG != NO_BARRIER) __syncthreads();
  if (threadIdx.x == 0) out[row] = total;
}

// Only the launch code knows which pairs are used.
template <class T, int WIDTH> __global__ void tiled(T* out) {
  __shared__ T tile[WIDTH];
  static_assert(sizeof(T) > 1 || WIDTH == 1, "bytes are not tiled");
  tile[threadIdx.x] = out[0];
  __syncthreads();
  out[threadIdx.x] = tile[WIDTH - 1 - threadIdx.x];
}
