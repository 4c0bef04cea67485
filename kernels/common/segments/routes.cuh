// `Routes` of routes.py, as cuda_routes.py packs it.
#pragma once

template <typename Id>
struct Routes {
  const Id* ids;
  int64_t length, slots, width, wrap;
  opframe::Verdict* verdict;

  // An id's slot, which is `slots` or more if the id is bad.
  __device__ uint64_t slot_of(Id id) const {
    const int64_t given = id;
    return given < 0 ? given + wrap : given;
  }
  __device__ void report(Id id) const {
    if (verdict) opframe::report(verdict, id, slots);
  }
};
