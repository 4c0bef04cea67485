// Ids of any integer type, as unsigned words in which a negative id is larger than any other.
#pragma once

// The word has room for the type's largest id below its sign bit, unless that is a uint64's.
template <class T>
using IdOf = opframe::conditional_t<sizeof(T) == 8 || opframe::is_same<T, uint32_t>, uint64_t, uint32_t>;

// A value for arithmetic. Any byte but 0 is a true bool: Pillow's masks hold 255.
template <class T> __device__ __forceinline__ auto number_of(T value) {
  if constexpr (opframe::is_same<T, bool>) return int(opframe::bit_cast<uint8_t>(value) != 0);
  else return opframe::accumulator_t<T>(value);
}

template <class T> __device__ __forceinline__ IdOf<T> id_of(T value) { return IdOf<T>(number_of(value)); }

// An id with its sign again.
__device__ __forceinline__ int64_t as_signed(uint32_t id) { return int32_t(id); }
__device__ __forceinline__ int64_t as_signed(uint64_t id) { return int64_t(id); }

// An id that is no bin.
template <class Id> constexpr Id NO_ID = ~Id(0);

// `id` in the type Id, or NO_ID if that cannot hold it.
template <class Id, class T> __device__ __forceinline__ Id narrow(T id) {
  return Id(id_of(id)) == id_of(id) ? Id(id_of(id)) : NO_ID<Id>;
}

// Tells `verdict`, if any, of a thread's largest id if that is not in [0, bins).
template <class Id> __device__ __forceinline__ void check_id(Id id, int64_t bins, opframe::Verdict* verdict) {
  if (verdict && uint64_t(as_signed(id)) >= uint64_t(bins)) opframe::report(verdict, as_signed(id), bins);
}
