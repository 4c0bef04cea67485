// What every library of ops is linked with. As one unit, it reads the headers once.
#include "entry.cc"
#include "tensor.cc"
#include "value.cc"
#include "wire.cc"
#ifdef PADDLE_WITH_CUDA
#include "cuda.cc"
#endif
