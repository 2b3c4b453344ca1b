// The order in which packet buffers come to be used.
//
// The caches stand still in skipped time, so that order must be the same after it. Or else a device
// would come back too early or too late to the buffers that are cached.
#pragma once

#include "sim/engine/ring.hpp"

namespace waylab {

class BufferOrder {
 public:
  // Of the pool whose buffers are `posted` in one of the rings.
  BufferOrder(Ring& posted, const std::vector<Ring*>& rings) : posted_(posted) {
    for (Ring* ring : rings)
      if (ring != &posted && &ring->pool() == &posted.pool()) others_.push_back(ring);
    each_in_use([&](Buffer& buffer) { before_.push_back(buffer); });
    posted.pool().list_free(before_);
  }

  void restore() {
    auto next = before_.begin();
    each_in_use([&](Buffer& buffer) { buffer = *next++; });
    posted_.pool().set_free(next, before_.end());
  }

 private:
  template <class Visit>
  void each_in_use(Visit visit) {
    const auto between = [&](Ring& ring, uint32_t first, uint32_t end) {
      for (uint32_t position = first; position < end; ++position) visit(ring[position].buffer);
    };
    between(posted_, posted_.size(), posted_.capacity());
    for (Ring* ring : others_) between(*ring, 0, ring->size());
    between(posted_, 0, posted_.size());
  }

  Ring& posted_;
  std::vector<Ring*> others_;
  std::vector<Buffer> before_;
};

}  // namespace waylab
