// Comes before every source, and turns its calls of exit and abort into exceptions. The linker
// could not do that: the C library declares that they never throw.
#pragma once

#include <stdlib.h>

#include <cstdlib>

[[noreturn]] void opframe_stop(const char* function, int status, const char* file, int line);
namespace std {
using ::opframe_stop;
}

#define exit(status) opframe_stop("exit", status, __FILE__, __LINE__)
#define abort() opframe_stop("abort", 0, __FILE__, __LINE__)
