// Looks for a changed byte in the guard bands on either side of a buffer. It runs on the call's
// stream, so guarding a call adds no sync to it and works under graph capture.

__global__ void inspect_bands(const uint8_t* buffer, int64_t bytes, int band, uint8_t intact,
                              opframe::Verdict* verdict) {
  for (int i = threadIdx.x; i < 2 * band; i += blockDim.x) {
    const int64_t at = i < band ? i - band : bytes + i - band;
    if (buffer[at] != intact) return opframe::report(verdict, at, bytes);
  }
}
