// A team of threads finds a token's scores again, writes the gradient that every logit would have
// were it not chosen, and then the chosen ones' over that.
#include "scores.cuh"

template <class T, int LANES>
__global__ void __launch_bounds__(Team<LANES>::THREADS)
    moe_gate_grad(const T* __restrict__ logits, const int64_t* __restrict__ expert_ids,
                  const float* __restrict__ weights_grad, T* logits_grad, int64_t tokens, int experts,
                  int k, bool is_sigmoid, bool renormalize, float scale, opframe::Verdict* bad_id,
                  opframe::Verdict* repeated_id) {
  using Threads = Team<LANES>;
  Threads::for_each_token(tokens, [&](int64_t token, bool is_own) {
    const T* row = logits + token * experts;
    const int64_t* ids = expert_ids + token * k;
    const float* grads = weights_grad + token * k;
    const auto is_expert = [&](int j) { return uint64_t(ids[j]) < uint64_t(experts); };
    const auto logit = [&](int j) { return float(row[is_expert(j) ? ids[j] : 0]); };
    T* out = logits_grad + token * experts;
    // Each choice leaves its number in the row, and one that finds another's there is repeated.
    auto* numbers = reinterpret_cast<opframe::bits_t<T>*>(out);
#pragma unroll 1
    for (int j = Threads::lane(); is_own && j < k; j += LANES) {
      if (is_expert(j)) numbers[ids[j]] = j;
      else opframe::report(bad_id, ids[j], experts);
    }
    Threads::sync();  // the numbers are written
#pragma unroll 1
    for (int j = Threads::lane(); is_own && j < k; j += LANES) {
      const bool repeated = is_expert(j) && numbers[ids[j]] != opframe::bits_t<T>(j);
      if (repeated) opframe::report(repeated_id, ids[j]);
    }
    Threads::sync();  // the numbers have been read

    const bool dense = !is_sigmoid && !renormalize;
    Scores scores{is_sigmoid};
    if (dense) scores = softmax_of<LANES>(row, experts);
    if (renormalize) scores = renormalized<LANES>(is_sigmoid, k, largest_of<LANES>(k, logit), logit);
    // Scores that share a sum take from each other. If they add up to 1, only the gradients'
    // differences matter, and taking those first keeps a large score's from cancelling.
    const float base = renormalize ? grads[0] : 0;
    float shared = 0;
    if (dense || renormalize) {
#pragma unroll 1
      for (int j = Threads::lane(); j < k; j += LANES) {
        shared += scores(logit(j)) * (grads[j] - base);
      }
      shared = Threads::sum(shared);
    }
    const bool whole = in_whole_packs(out, experts);
    if (is_own && dense) {
      const float each = -scale * shared / scores.total;
      Threads::for_each_pack(row, experts, [&](RowPack<T> pack, int first) {
        for (T& x : pack.v) x = T(each * scores.term(x));
        store_pack(out, experts, first, whole, pack);
      });
    } else if (is_own) {
      for (int first = PACK * Threads::lane(); first < experts; first += PACK * LANES) {
        store_pack(out, experts, first, whole, RowPack<T>{});
      }
    }
    Threads::sync();  // the row is written
#pragma unroll 1
    for (int j = Threads::lane(); is_own && j < k; j += LANES) {
      const float x = logit(j), grad = scale * scores(x) * (grads[j] - base - shared);
      if (is_expert(j)) out[ids[j]] = T(is_sigmoid ? grad * sigmoid(-x) : grad);
    }
  });
}
