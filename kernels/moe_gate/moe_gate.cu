// A team of threads puts a token's keys in shared memory, and each keeps the best of its own column
// of them: every LANES-th pack. In each of k rounds the best of those wins and is cleared, and the
// team finds that column's next.
#include "scores.cuh"

// As cuda.py packs it. `words` is a team's memory, in keys.
struct Gate {
  int64_t tokens;
  int experts, k, groups, top_groups, group_size, lanes_per_group, words, is_sigmoid, renormalize;
  float scale;
};

// A key and its place, of which the earlier is better. No value has the key 0.
template <class Key, bool PACKED> struct Candidate {
  Key key = 0;
  int at = 0;

  __device__ static Key stored(Key key, int) { return key; }
  __device__ static Candidate of(Key stored, int at) { return {stored, at}; }
  __device__ int place() const { return at; }
  // For candidates that come in order of place.
  __device__ void consider(Candidate later) {
    if (later.key > key) *this = later;
  }
  template <class Team> __device__ Candidate best_of() const {
    const Key best = Team::max(key);
    return {best, Team::min(key == best ? at : 0x7fffffff)};
  }
};

// A half's key leaves room for its place, and then one comparison does for both.
template <> struct Candidate<uint32_t, true> {
  uint32_t key = 0;

  __device__ static uint32_t stored(uint32_t key, int at) { return key * 0x10000 + (0xffff - at); }
  __device__ static Candidate of(uint32_t stored, int) { return {stored}; }
  __device__ int place() const { return ~key & 0xffff; }
  __device__ void consider(Candidate later) { key = max(key, later.key); }
  template <class Team> __device__ Candidate best_of() const { return {Team::max(key)}; }
};

// Spreads a column's packs over the banks.
__device__ __forceinline__ unsigned padded(unsigned place) { return place + place / 32 * PACK; }

// Clears the k best of n keys, best first, and calls take(j, place) on each. Only one lane ever
// reads a given key here, and so it needs no barrier.
template <int LANES, class Best, class Key, class Take>
__device__ __forceinline__ void take_best(Key* keys, int n, int k, Best own, Take take) {
  constexpr int STEP = LANES * LANES, BATCH = LANES < 32 ? 4 : 1;
  const unsigned lane = Team<LANES>::lane(), in_column = lane / PACK * PACK * LANES + lane % PACK;
#pragma unroll 1
  for (int j = 0;;) {
    const unsigned best = own.template best_of<Team<LANES>>().place(), column = best / PACK % LANES;
    const unsigned first = in_column + column * PACK;
    take(j, best);
    if (best % STEP == first) keys[padded(best)] = 0;
    if (++j == k) return;
    Best next;
#pragma unroll 1
    for (int at = first; at < n; at += BATCH * STEP) {
      const Key* batch = keys + padded(at);
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        if (at + b * STEP < n) next.consider(Best::of(batch[padded(b * STEP)], at + b * STEP));
      }
    }
    next = next.template best_of<Team<LANES>>();
    if (lane == column) own = next;
  }
}

template <int LANES, class Best, class Key>
__device__ __forceinline__ Best best_of_column(const Key* keys, int n) {
  Best own;
#pragma unroll 1
  for (int first = PACK * Team<LANES>::lane(); first < n; first += PACK * LANES) {
    const auto pack = *reinterpret_cast<const RowPack<Key>*>(keys + padded(first));
#pragma unroll
    for (int e = 0; e < PACK; ++e) {
      if (first + e < n) own.consider(Best::of(pack.v[e], first + e));
    }
  }
  Team<LANES>::sync();  // the keys may be cleared
  return own;
}

// Clears the keys of all but the best groups. A few lanes share each group, a stretch to a lane.
template <int LANES, bool BIASED, bool PACKED, class Key>
__device__ __forceinline__ void close_groups(const Gate& gate, Key* keys, Key* ratings) {
  using Best = Candidate<Key, PACKED>;
  const int lane = Team<LANES>::lane(), sharing = gate.lanes_per_group, shift = __popc(sharing - 1);
  const int stretch = (gate.group_size + sharing - 1) >> shift, skip = (lane & (sharing - 1)) * stretch;
  const int length = min(stretch, gate.group_size - skip);
  for (int first = 0; first < gate.groups; first += LANES >> shift) {
    const int group = first + (lane >> shift);
    Key best = 0, second = 0;
    const auto add = [&](Key key) { second = max(second, min(best, key)), best = max(best, key); };
#pragma unroll 4
    for (int i = 0; group < gate.groups && i < length; ++i) {
      add(keys[padded(group * gate.group_size + skip + i)]);
    }
    for (int distance = 1; distance < sharing; distance *= 2) {
      const Key their_second = __shfl_xor_sync(0xffffffffu, second, distance);
      add(__shfl_xor_sync(0xffffffffu, best, distance));
      second = max(second, their_second);
    }
    if constexpr (BIASED) {
      using opframe::from_key;
      if (second) best = opframe::to_key(from_key<float>(best) + from_key<float>(second));
    }
    if (group < gate.groups && !skip) {
      ratings[padded(group)] = Best::stored(PACKED ? best >> 16 : best, group);
    }
  }
  Team<LANES>::sync();  // the groups are rated
  const Best own = best_of_column<LANES, Best>(ratings, gate.groups);
  take_best<LANES>(ratings, gate.groups, gate.top_groups, own, [](int, int) {});
  Team<LANES>::sync();  // the open groups' ratings are cleared
  for (int group = lane >> shift; group < gate.groups; group += LANES >> shift) {
    if (!ratings[padded(group)]) continue;
#pragma unroll 4
    for (int i = 0; i < length; ++i) keys[padded(group * gate.group_size + skip + i)] = 0;
  }
  Team<LANES>::sync();  // the groups are closed
}

// Writes a token's keys, and returns the best of this lane's column.
template <int LANES, bool BIASED, bool PACKED, class T, class B, class Key>
__device__ __forceinline__ auto make_keys(const Gate& gate, const T* row, const B* bias, Scores scores,
                                          Key* keys, Key* ratings) {
  using Best = Candidate<Key, PACKED>;
  Best own;
  const bool whole_bias = in_whole_packs(bias, gate.experts);
  Team<LANES>::for_each_pack(row, gate.experts, [&](RowPack<T> pack, int first) {
    RowPack<Key> made;
    RowPack<B> added;
    if constexpr (BIASED) added = load_pack(bias, gate.experts, first, whole_bias);
#pragma unroll
    for (int e = 0; e < PACK; ++e) {
      if constexpr (BIASED) {
        const float score = gate.is_sigmoid ? sigmoid(pack.v[e]) : scores(pack.v[e]);
        made.v[e] = opframe::to_key(score + float(added.v[e]));
      } else {
        made.v[e] = Best::stored(opframe::to_key(pack.v[e]), first + e);
      }
      own.consider(Best::of(made.v[e], first + e));  // A repeat of the last expert loses to it.
    }
    *reinterpret_cast<RowPack<Key>*>(keys + padded(first)) = made;
  });
  Team<LANES>::sync();  // the keys are written
  if (gate.top_groups < gate.groups) {
    close_groups<LANES, BIASED, PACKED>(gate, keys, ratings);
    own = best_of_column<LANES, Best>(keys, gate.experts);
  }
  return own;
}

// B is the bias's type, if it is BIASED. A block whose keys do not fit in shared memory has `scratch`.
// With `all_keys` it stops once it has written those, and with `is_chosen` it only weighs.
template <class T, int LANES, bool BIASED, class B>
__global__ void __launch_bounds__(Team<LANES>::THREADS)
    moe_gate(Gate gate, const T* __restrict__ logits, const B* __restrict__ bias,
             float* __restrict__ weights, int64_t* __restrict__ expert_ids, void* scratch,
             void* all_keys, bool is_chosen) {
  using Threads = Team<LANES>;
  using Key = opframe::key_t<opframe::conditional_t<BIASED, float, T>>;
  constexpr bool PACKED = sizeof(T) == 2 && !BIASED && !Threads::IS_BLOCK;
  using Best = Candidate<Key, PACKED>;
  Key* keys = opframe::shared<Key>() + threadIdx.x / LANES * gate.words;
  if (Threads::IS_BLOCK && scratch) {
    keys = static_cast<Key*>(scratch) + blockIdx.x * int64_t(gate.words);
  }
  Key* rest = keys + padded((gate.experts + PACK - 1) / PACK * PACK);
  int* chosen = reinterpret_cast<int*>(rest);  // once the groups' ratings are done with

  Threads::for_each_token(gate.tokens, [&](int64_t token, bool is_own) {
    const T* row = logits + token * gate.experts;
    Scores scores{bool(gate.is_sigmoid)};
    if (!gate.is_sigmoid && (BIASED || !gate.renormalize)) {
      scores = softmax_of<LANES>(row, gate.experts);
    }
    if (is_chosen) {
      for (int j = Threads::lane(); j < gate.k; j += LANES) chosen[j] = expert_ids[token * gate.k + j];
    } else {
      const Best own = make_keys<LANES, BIASED, PACKED>(gate, row, bias, scores, keys, rest);
      if (all_keys) {
        for (int expert = Threads::lane(); is_own && expert < gate.experts; expert += LANES) {
          static_cast<Key*>(all_keys)[token * gate.experts + expert] = keys[padded(expert)];
        }
        return Threads::sync();  // the memory is free
      }
      take_best<LANES>(keys, gate.experts, gate.k, own, [&](int j, int expert) {
        if (Threads::lane() == 0) chosen[j] = expert;
      });
    }
    Threads::sync();  // the experts are chosen

    const auto logit = [&](int j) { return float(row[chosen[j]]); };
    // With a bias, the logit that made a softmax NaN need not be among those chosen.
    if (gate.renormalize && scores.total == scores.total) {
      const float largest = BIASED ? largest_of<LANES>(gate.k, logit) : logit(0);
      scores = renormalized<LANES>(gate.is_sigmoid, gate.k, largest, logit);
    }
#pragma unroll 1
    for (int j = Threads::lane(); is_own && j < gate.k; j += LANES) {
      weights[token * gate.k + j] = scores(logit(j)) * gate.scale;
      expert_ids[token * gate.k + j] = chosen[j];
    }
    Threads::sync();  // the memory is free
  });
}
