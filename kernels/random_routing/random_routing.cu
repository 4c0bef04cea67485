// A thread copies one token's two experts, dropping the second if its gate lost to `prob`.
// `out` may be `topk_idx`.
#include "../common/moe/ids.cuh"

template <typename T, typename Id>
__global__ void random_routing(const T* prob, const T* topk_value, const Id* topk_idx,
                               Droppable<Id>* out, int64_t tokens) {
  using Wide = opframe::accumulator_t<T>;
  for (int64_t i = opframe::thread_index(); i < tokens; i += opframe::thread_count()) {
    const Droppable<Id> first = topk_idx[2 * i], second = topk_idx[2 * i + 1];
    const bool dropped = 2 * Wide(topk_value[2 * i + 1]) < Wide(prob[i]);
    out[2 * i] = first;
    out[2 * i + 1] = dropped ? -1 : second;
  }
}
