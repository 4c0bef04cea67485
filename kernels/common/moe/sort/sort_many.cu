// Routing for any number of experts, once ../group has sorted the tokens by expert. Each expert finds
// its tokens by a binary search, and each token's slot then follows from its place among them.
#include "../../sort/scatter.cuh"
#include "sort.cuh"

using opframe::block_exclusive_sum;

constexpr int THREADS = MAX_BINS;

// The scratch of one sort, as cuda_many.py packs it.
template <typename Word>
struct Sorted {
  const Item<Word>* tokens;  // by expert, with those that have none last
  Word* firsts;  // each expert's first token, and then their end; null with no limits and no padding
  Word* sums;    // the places taken in all, and then by each block of find_experts
  unsigned* reported;  // zero at first; null if there are no sizes to check
  int64_t span;        // the experts of a block

  // Limits and padding shift the offsets, which then take a scan.
  template <typename Sort>
  __device__ bool needs_scan(const Sort& sort) const { return firsts && sort.offsets; }
};

// A warp finds the 32 bounds of 31 experts at a time.
template <typename Id, bool OTHER, typename Word>
__global__ void __launch_bounds__(THREADS) find_experts(Sort<Id, OTHER> sort, Sorted<Word> sorted) {
  const int lane = threadIdx.x % 32;
  const int64_t begin = blockIdx.x * sorted.span, end = min(begin + sorted.span, sort.experts);
  Word sum = 0, total;
  for (int64_t base = begin + threadIdx.x / 32 * 31; base < end; base += THREADS / 32 * 31) {
    const int64_t expert = min(base + lane, end);
    const Word first = items_below<Word>(sorted.tokens, sort.n, expert);
    const Word next = __shfl_down_sync(0xffffffffu, first, 1);
    if (lane == 31 || expert == end) continue;
    const Word kept = sort.kept(expert, next - first);
    sum += sort.padded(kept);
    if (sorted.firsts && expert == 0) sorted.firsts[0] = 0;
    if (sorted.firsts) sorted.firsts[expert + 1] = next;
    if (sorted.needs_scan(sort)) continue;
    sort.publish(expert, first, kept, sorted.reported);
    if (expert + 1 == sort.experts) sorted.sums[0] = next;
  }
  block_exclusive_sum(sum, total);
  if (threadIdx.x == 0) sorted.sums[1 + blockIdx.x] = total;
}

// Has the grid of find_experts.
template <typename Id, bool OTHER, typename Word>
__global__ void __launch_bounds__(THREADS) scan_experts(Sort<Id, OTHER> sort, Sorted<Word> sorted) {
  const int64_t begin = blockIdx.x * sorted.span, end = min(begin + sorted.span, sort.experts);
  Word sum = 0, done;
  for (int block = threadIdx.x; block < blockIdx.x; block += THREADS) sum += sorted.sums[1 + block];
  block_exclusive_sum(sum, done);
  for (int64_t expert = begin + threadIdx.x; expert - threadIdx.x < end; expert += THREADS) {
    const Word* first = sorted.firsts + expert;
    const Word kept = expert < end ? sort.kept(expert, first[1] - first[0]) : 0;
    const Word start = done + block_exclusive_sum(sort.padded(kept), sum);
    done += sum;
    if (expert < end) sort.publish(expert, start, kept, sorted.reported);
  }
  if (end == sort.experts && threadIdx.x == 0) sorted.sums[0] = done;
}

// A token's answer is what `slots` or `kept_ids` gets for it, plus one.
template <typename Word>
__device__ __forceinline__ void write_answer(Integers out, Item<Word> answer) {
  out.set(answer.position, int64_t(answer.key) - 1);
}

// A block takes a chunk of the sorted tokens. With STAGED it does not write their answers, which lie
// all over the output, but stages them for write_answers, as in scatter.cuh.
template <typename Id, bool OTHER, typename Word, bool STAGED>
__global__ void __launch_bounds__(THREADS, 2)
    assign_slots(Sort<Id, OTHER> sort, Sorted<Word> sorted, Item<Word>* __restrict__ staged,
                 Word* filled, int window_bits) {
  constexpr int HELD = HELD_ITEMS<Item<Word>>, CHUNK = CHUNK_ITEMS<Item<Word>>;
  const auto stop_of = [&](Word expert) { return sort.offsets[expert] + sort.counts[expert]; };
  if (sort.order) sort.pad_order(sorted.sums[0], sort.offsets, stop_of);
  const int64_t begin = int64_t(blockIdx.x) * CHUNK;
  if (begin >= sort.n) return;
  const int length = min(sort.n - begin, int64_t(CHUNK));
  Item<Word> held[HELD];
  Word slot[HELD];
#pragma unroll
  for (int t = 0; t < HELD; ++t) {
    slot[t] = begin + min(place_in_chunk<HELD>(t), length - 1);
    held[t] = sorted.tokens[slot[t]];
  }
  constexpr Word DROPPED = ~Word(0);
  if (sorted.firsts) {
#pragma unroll
    for (int t = 0; t < HELD; ++t) {
      const Word expert = min(held[t].key, Word(sort.experts - 1));
      const Word rank = slot[t] - sorted.firsts[expert];
      const Word start = sort.offsets ? sort.offsets[expert] : 0;
      slot[t] = int64_t(rank) < sort.limit(expert) ? start + rank : DROPPED;
    }
  }
  Id bad = -1;
#pragma unroll
  for (int t = 0; t < HELD; ++t) {
    const Id id = held[t].key == sort.experts ? sort.id(held[t].position) : -1;
    if (held[t].key == sort.experts) slot[t] = DROPPED;
    if (id != -1) bad = id;
  }
  if (bad != -1) opframe::report(sort.bad_id, bad, sort.experts);

#pragma unroll
  for (int t = 0; t < HELD; ++t) {
    if (place_in_chunk<HELD>(t) >= length) break;
    const bool kept = slot[t] != DROPPED;
    if (kept && int64_t(slot[t]) < sort.order_size) sort.order[slot[t]] = held[t].position;
    held[t].key = kept ? (sort.slots ? slot[t] : held[t].key) + 1 : 0;
    if (!STAGED && sort.slots) write_answer({sort.slots, -int(sizeof(Id))}, held[t]);
    if (!STAGED && sort.kept_ids) write_answer(sort.kept_ids, held[t]);
  }
  if constexpr (STAGED) stage_chunk(held, length, window_bits, filled, staged);
}

template <typename Word>
__global__ void __launch_bounds__(THREADS)
    write_answers(const Item<Word>* __restrict__ staged, int64_t n, Integers out) {
  const int64_t i = opframe::thread_index();
  if (i < n) write_answer(out, staged[i]);
}
