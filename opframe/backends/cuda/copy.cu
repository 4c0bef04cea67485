// Copies between two arrays of one shape with any strides, a word at a time. The host makes the
// bytes of an element the last axis, so one kernel serves every dtype and any alignment.

constexpr int MAX_AXES = 64;

// Innermost axis first. Strides are in words.
struct Layout {
  struct {
    int64_t size, target_stride, source_stride;
  } axes[MAX_AXES];
};

template <class Word, class Index>
__global__ void copy(Word* target, const Word* source, int64_t words, int rank, Layout layout) {
  for (int64_t i = opframe::thread_index(); i < words; i += opframe::thread_count()) {
    int64_t to = 0, from = 0;
    Index rest = i;
    for (int axis = 0; axis < rank; ++axis) {
      const Index size = layout.axes[axis].size;
      const Index above = axis + 1 < rank ? rest / size : 0;
      const int64_t position = rest - above * size;
      to += position * layout.axes[axis].target_stride;
      from += position * layout.axes[axis].source_stride;
      rest = above;
    }
    target[to] = source[from];
  }
}
