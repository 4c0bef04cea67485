// The tiles that the counts are cut into. cuda.py and meta.py have the same numbers.
#pragma once

constexpr int THREADS = 256;
constexpr int PER_THREAD = 4;
constexpr int TILE = THREADS * PER_THREAD;
constexpr int64_t TOO_MANY = int64_t(1) << 40;

// A count, or a sum of them, that is safe to add to others.
__device__ __forceinline__ int64_t clamped(int64_t count) {
  return max(min(count, int64_t(TOO_MANY)), int64_t(0));
}
