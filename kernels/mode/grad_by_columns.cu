// Many columns: a thread reads the index and gradient of WIDTH neighbouring columns once, and walks
// down a band of them, writing the gradient or zero. WIDTH divides `inner`.

template <typename T, bool PACKED>
__global__ void by_columns(const int64_t* __restrict__ indices, const T* __restrict__ out_grad,
                           T* x_grad, int64_t outer, int64_t length, int64_t inner, int band,
                           opframe::Verdict* verdict) {
  constexpr int WIDTH = PACKED ? 16 / sizeof(T) : 1;
  using Pack = opframe::Pack<T, WIDTH>;
  const int64_t packs = inner / WIDTH, bands = (length + band - 1) / band;
  const int64_t column = opframe::thread_index() % packs * WIDTH;
  const int64_t strip = opframe::thread_index() / packs;
  const int64_t slab = strip / bands, begin = strip % bands * band;
  if (slab >= outer) return;

  const int height = int(min(length - begin, int64_t(band)));
  int offsets[WIDTH];
  T gradients[WIDTH];
  int64_t bad = 0;
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    const int64_t index = indices[slab * inner + column + i];
    if (uint64_t(index) >= uint64_t(length)) bad = index;
    offsets[i] = index >= begin && index < begin + height ? int(index - begin) : -1;
    gradients[i] = out_grad[slab * inner + column + i];
  }
  Pack* target = reinterpret_cast<Pack*>(x_grad + (slab * length + begin) * inner + column);
  for (int offset = 0; offset < height; ++offset, target += packs) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) pack.v[i] = offset == offsets[i] ? gradients[i] : T(0);
    *target = pack;
  }
  if (bad != 0) opframe::report(verdict, bad, length);
}
