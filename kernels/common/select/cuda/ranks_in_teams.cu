// The values at given ranks of rows that fit in shared memory: a team reads one, and selects each.
#include "held.cuh"
#include "wanted.cuh"

template <class T, int LANES>
__global__ void __launch_bounds__(Team<LANES>::MAX_THREADS)
    ranks_in_teams(const T* __restrict__ x, int rows, int length, int inner, int team_bytes,
                   Wanted<T> wanted) {
  using Team = ::Team<LANES>;
  const int number = Team::row(rows);
  const Row<T> row = row_of(x, number, length, inner);
  Held<Key<T>, LANES> held(team_bytes, wanted.order().last);
  held.load(row, wanted.order());
  const auto range = held.range();
  const int lasts = wanted.counts_nans() ? Team::sum(held.lasts) - (held.quads * QUAD - length) : 0;
  for (int i = 0; i < wanted.count; ++i) {
    const Place place = wanted.place(i, length, lasts);
    const auto at = held.at_rank(range, place.rank, row.lead(), wanted.needs_next(place));
    const int position = at.slot - row.lead();
    if (Team::member() == 0) {
      wanted.answer(i, number, place, at.key, at.next, position, row.at(position));
    }
  }
}
