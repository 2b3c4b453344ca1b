// The bare loops that calibration times. Generating a stream costs more than an L2 hit does.
#pragma once

#include <stdexcept>

#include "backends/host/load/load_core.hpp"
#include "models/kernel/random.hpp"

namespace waylab {

// The `chase` workload's cycle, written into its lines as pointers.
class PointerChase {
 public:
  PointerChase(std::shared_ptr<RealPages> pages, uint64_t size_bytes, uint64_t key)
      : pages_(std::move(pages)) {
    if (size_bytes < kLineBytes || size_bytes > pages_->size_bytes())
      throw std::invalid_argument("the chase must fit its buffer");
    const uint32_t lines = size_bytes / kLineBytes;
    const Permutation order(lines, key);
    at_ = link(order(0));
    void** last = at_;
    for (uint32_t index = 1; index < lines; ++index)
      last = static_cast<void**>(*last = link(order(index)));
    *last = at_;
  }

  double seconds_per_load(uint64_t loads) {
    void** at = at_;
    const double start = seconds_now();
    for (uint64_t done = 0; done < loads; ++done) at = static_cast<void**>(*(void* volatile*)at);
    at_ = at;
    return (seconds_now() - start) / loads;
  }

 private:
  // Past the words that a LoadCore uses.
  void** link(uint32_t line) const { return reinterpret_cast<void**>(pages_->line(line)) + 2; }

  std::shared_ptr<RealPages> pages_;
  void** at_;
};

// An addition that needs the last one's sum takes one cycle on every core.
inline double seconds_per_cycle(uint64_t rounds) {
  constexpr unsigned kAdditions = 16;
  uint64_t sum = 1, step = 1;
  keep(step);
  const double start = seconds_now();
  for (uint64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 16
    for (unsigned addition = 0; addition < kAdditions; ++addition) keep(sum += step);
  }
  return (seconds_now() - start) / (rounds * kAdditions);
}

}  // namespace waylab
