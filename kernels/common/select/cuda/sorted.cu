// For more ranks than are worth selecting one by one: the rows are sorted, and a thread looks up
// each.
#include "sort.cuh"
#include "wanted.cuh"

// For rows that would leave most of the radix sort's block idle. After its bins, a team's shared
// memory has room for the row's items twice.
template <class T, int LANES>
__global__ void __launch_bounds__(Team<LANES>::MAX_THREADS)
    sort_in_teams(const T* __restrict__ x, int rows, int length, uint64_t flip, int team_bytes,
                  Item<Key<T>>* sorted) {
  using Team = ::Team<LANES>;
  using K = Key<T>;
  const Order<T> order(flip);
  const int64_t first = int64_t(Team::row(rows)) * length;
  const Held<K, LANES> held(team_bytes, order.last);
  Item<K>* items = reinterpret_cast<Item<K>*>(held.keys) + length;
  K least = order.last, greatest = 0;
#pragma unroll 4
  for (int i = Team::member(); i < length; i += Team::size()) {
    const K key = order.key(x[first + i]);
    items[i] = {key, K(i)};
    least = min(least, key), greatest = max(greatest, key);
  }
  Team::sync();
  in_order(held, items, length, Team::min(least), Team::max(greatest),
           [&](int rank, Item<K> item) { sorted[first + rank] = item; });
}

// `sorted` has `fields` words for each element: its key, and its position if indices are wanted.
template <class T, class Word>
__global__ void look_up_ranks(const T* __restrict__ x, const Word* __restrict__ sorted, int fields,
                              int64_t rows, int64_t length, Wanted<T> wanted) {
  const int64_t row = opframe::thread_index();
  if (row >= rows) return;
  const Word* lines = sorted + row * length * fields;
  const auto key_at = [&](int64_t rank) { return Key<T>(lines[rank * fields]); };
  const auto first_of = [&](Key<T> key, int64_t high) {
    int64_t low = 0;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (key_at(middle) < key) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const Key<T> last = wanted.order().last;
  const bool has_nans = wanted.counts_nans() && key_at(length - 1) == last;
  const Place place =
      wanted.place(blockIdx.y, length, has_nans ? length - first_of(last, length) : 0);
  const Key<T> key = key_at(place.rank), next = key_at(min(place.rank + 1, length - 1));
  const int64_t position = wanted.indices ? lines[first_of(key, place.rank) * fields + 1] : 0;
  wanted.answer(blockIdx.y, row, place, key, next, position, x + row * length + position);
}
