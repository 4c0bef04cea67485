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

// An array whose type is known only at run time, so that one kernel serves all of them. `kind` is
// the elements' size, and negative if they are signed.
struct Integers {
  void* data;
  int64_t kind;

  __device__ explicit operator bool() const { return data; }

  __device__ int64_t operator[](int64_t i) const {
    if (kind == -8) return as<int64_t>()[i];
    if (kind == 8) return as_number(as<uint64_t>()[i]);
    const int size = kind < 0 ? -kind : kind, spare = 64 - 8 * size;
    const int64_t bits =
        size == 4 ? as<uint32_t>()[i] : size == 2 ? as<uint16_t>()[i] : as<uint8_t>()[i];
    return kind < 0 ? bits << spare >> spare : bits;
  }

  // For a signed type.
  __device__ void set(int64_t i, int64_t value) const {
    if (kind == -8) as<int64_t>()[i] = value;
    else if (kind == -4) as<int32_t>()[i] = value;
    else if (kind == -2) as<int16_t>()[i] = value;
    else as<int8_t>()[i] = value;
  }

  template <class T> __device__ T* as() const { return static_cast<T*>(data); }
};
