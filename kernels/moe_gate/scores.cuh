// Softmax and sigmoid in float32. A bias lets a score's last bit decide which expert is chosen, so
// cpu_scores.py takes the same steps, and a row's sum is one of integers, which has no order.
#pragma once

#include <opframe/keys.cuh>

#include "team.cuh"

// e^x for x <= 0, within an ulp: 2^n times the series of e^r, where x = n ln 2 + r.
__device__ __forceinline__ float exp_negative(float x) {
  constexpr float ROUNDER = 0x1.8p23f;  // Adding it leaves an integer in the low bits.
  x = x < -104.0f ? -104.0f : x;
  const float rounded = fmaf(x, 0x1.715476p0f, ROUNDER), n = rounded - ROUNDER;
  const float r = fmaf(n, -0x1.7f7d1cp-20f, fmaf(n, -0x1.62e4p-1f, x));
  float series = fmaf(fmaf(fmaf(1.0f / 5040, r, 1.0f / 720), r, 1.0f / 120), r, 1.0f / 24);
  series = fmaf(fmaf(fmaf(fmaf(series, r, 1.0f / 6), r, 0.5f), r, 1.0f), r, 1.0f);
  // In two steps, as 2^n may be subnormal.
  const uint32_t power = (opframe::bit_cast<uint32_t>(rounded) + 127 + 64) << 23;
  return __fmul_rn(series * opframe::bit_cast<float>(power), 0x1p-64f);
}

__device__ __forceinline__ float sigmoid(float x) {
  const float small = exp_negative(-fabsf(x));
  return (x < 0 ? small : 1.0f) / (1.0f + small);
}

// A score is term(logit) / total. The shift keeps the largest term from overflowing or vanishing.
struct Scores {
  bool is_sigmoid;
  float shift = 0, total = 1;

  __device__ float term(float x) const {
    if (!is_sigmoid) return exp_negative(x - shift);
    return exp_negative((x > 0 ? 0 : x) - shift) / (1.0f + exp_negative(-fabsf(x)));
  }
  __device__ float operator()(float x) const { return term(x) / total; }
};

// The largest of a team's values, or NaN if there is one.
template <int LANES> struct Largest {
  uint32_t key = 0;
  __device__ void add(float value) { key = max(key, opframe::to_key(value)); }
  __device__ float get() const { return opframe::from_key<float>(Team<LANES>::max(key)); }
};

template <int LANES, class T> __device__ __forceinline__ Scores softmax_of(const T* row, int experts) {
  Largest<LANES> largest;
  Team<LANES>::for_each_pack(row, experts, [&](RowPack<T> logits, int) {
    for (const T logit : logits.v) largest.add(logit);
  });
  Scores scores{false, largest.get()};
  const float unit = float(1ull << (30 + __clz(experts)));  // The sum stays below 2^62.
  uint64_t sum = 0;
  Team<LANES>::for_each_pack(row, experts, [&](RowPack<T> logits, int first) {
#pragma unroll
    for (int e = 0; e < PACK; ++e) {
      const float term = fmaxf(scores.term(logits.v[e]), 0.0f);
      sum += uint64_t(first + e < experts ? term * unit : 0.0f);
    }
  });
  // The last term is NaN if any score is, and else 0.
  scores.total = float(Team<LANES>::sum(sum)) / unit + (scores.shift - scores.shift);
  return scores;
}

// Scores that sum to 1 over the k logits `chosen(j)`, of which `largest` is the largest.
template <int LANES, class Chosen>
__device__ __forceinline__ Scores renormalized(bool is_sigmoid, int k, float largest, Chosen chosen) {
  Scores scores{is_sigmoid, is_sigmoid && largest > 0 ? 0 : largest};
  float sum = 0;
#pragma unroll 1
  for (int j = Team<LANES>::lane(); j < k; j += LANES) sum += scores.term(chosen(j));
  scores.total = Team<LANES>::sum(sum);
  return scores;
}

template <int LANES, class Chosen> __device__ __forceinline__ float largest_of(int k, Chosen chosen) {
  Largest<LANES> largest;
#pragma unroll 1
  for (int j = Team<LANES>::lane(); j < k; j += LANES) largest.add(chosen(j));
  return largest.get();
}
