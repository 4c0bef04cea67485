// Reports an id that has no slot.
#include "routes.cuh"

template <typename Id>
__global__ void check_ids(Routes<Id> routes) {
  for (int64_t row = opframe::thread_index(); row < routes.length; row += opframe::thread_count()) {
    if (routes.slot_of(routes.ids[row]) >= routes.slots) return routes.report(routes.ids[row]);
  }
}
