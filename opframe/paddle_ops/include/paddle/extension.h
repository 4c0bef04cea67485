// opframe's version of the header that Paddle's custom ops include. docs/paddle-sources.md lists
// the part of the API that it has.
#pragma once

// Paddle's header brings these in, and sources count on that.
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <unordered_set>

#include "../opframe_paddle/builder.h"
#include "../opframe_paddle/dispatch.h"
#include "../opframe_paddle/functions.h"
