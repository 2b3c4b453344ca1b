// Keeps a program's threads on one pass of its recording, or a short one would loop by itself.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <vector>

namespace waylab {

// On a real machine each core is a thread of the load generator.
class PassBarrier {
 public:
  explicit PassBarrier(size_t cores) : passes_(cores) {}

  void arrive(size_t core, long passes) { passes_[core] = passes; }
  void leave(size_t core) { arrive(core, std::numeric_limits<long>::max()); }

  bool all_have_made(long passes) const {
    return std::all_of(passes_.begin(), passes_.end(),
                       [passes](const std::atomic<long>& made) { return made >= passes; });
  }

 private:
  std::vector<std::atomic<long>> passes_;
};

}  // namespace waylab
