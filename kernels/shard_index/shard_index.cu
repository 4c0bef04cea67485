// A shard's ids are one range, [first, first + size), so a subtraction and an unsigned comparison
// do the work of the division.
#include "../common/ids.cuh"
#include "../common/stream.cuh"

// Valid ids are below `limit`.
template <class T, class Out>
__global__ void shard_index(const T* input, Out* out, int64_t n, IdOf<T> first, IdOf<T> size, IdOf<T> limit,
                            Out ignore_value, int64_t index_num, opframe::Verdict* verdict) {
  constexpr int N = 16 / sizeof(Out);
  IdOf<T> largest = 0;
  auto local = [&](T value) {
    const IdOf<T> id = id_of(value);
    largest = max(largest, id);
    return id - first < size ? Out(id - first) : ignore_value;
  };
  const int64_t head = unaligned_head(out, n);
  const bool aligned = pack_aligned<N>(input + head);
  for_each_pack<N, 1>(
      n, head, blockIdx.x, gridDim.x, [&](int64_t i) { return load_pack<N>(input + i, aligned); },
      [&](opframe::Pack<T, N> ids, int64_t i) {
        opframe::Pack<Out, N> pack;
#pragma unroll
        for (int j = 0; j < N; ++j) pack.v[j] = local(ids.v[j]);
        *reinterpret_cast<opframe::Pack<Out, N>*>(out + i) = pack;
      },
      [&](int64_t i) { out[i] = local(input[i]); });
  if (largest >= limit) opframe::report(verdict, as_signed(largest), index_num);
}
