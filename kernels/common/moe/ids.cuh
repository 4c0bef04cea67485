// Ids, slots and counts of any integer type, as the signed numbers that the routing ops work in.
#pragma once

// Of counts and positions. rules.py agrees.
template <class Id> using Number = opframe::conditional_t<opframe::is_same<Id, int32_t>, Id, int64_t>;
// Of ids among which -1 marks a dropped token.
template <class Id> using Droppable = opframe::conditional_t<(Id(-1) < Id(1)), Id, int64_t>;

// A uint64 that is too large stays too large, and does not become -1.
template <class Id> __device__ __forceinline__ Number<Id> as_number(Id id) {
  if constexpr (opframe::is_same<Id, uint64_t>) return min(id, ~0ull >> 1);
  else return id;
}
