// A transposing copy, in which each thread finds its element of the result in x. The last axis
// stays last, so neighbouring threads read neighbours. And the result for rows that are empty.

// Axes of size 1 are left out, and no memory holds an array with more of the others.
constexpr int MAX_AXES = 48;

// The result's axes, innermost first, with their strides in x.
struct Layout {
  struct {
    int64_t size, stride;
  } axes[MAX_AXES];
};

template <int BYTES, class Index>
__global__ void transpose(const opframe::Pack<uint8_t, BYTES>* __restrict__ x,
                          opframe::Pack<uint8_t, BYTES>* __restrict__ out, int64_t size, int rank,
                          Layout layout) {
  for (int64_t i = opframe::thread_index(); i < size; i += opframe::thread_count()) {
    Index rest = i, from = 0;
    for (int axis = 0; axis < rank; ++axis) {
      const Index length = layout.axes[axis].size, above = rest / length;
      from += (rest - above * length) * Index(layout.axes[axis].stride);
      rest = above;
    }
    out[i] = x[from];
  }
}

template <class T> __global__ void fill_with_nan(opframe::bits_t<T>* out, int64_t size) {
  constexpr uint64_t QUIET_NAN = sizeof(T) == 4 ? 0x7fc00000ull : 0x7ff8ull << 48;
  for (int64_t i = opframe::thread_index(); i < size; i += opframe::thread_count()) {
    out[i] = QUIET_NAN;
  }
}
