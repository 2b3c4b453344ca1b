// When a core pauses, as for an interrupt. That does not depend on what it is doing, so a run meets
// the same pauses whether or not it skips time.
#pragma once

#include "sim/engine/timing.hpp"

namespace waylab {

class Pauses {
 public:
  Pauses(const Timing& timing, double from_cycles, uint64_t key)
      : mean_gap_cycles_(timing.pause_gap_ns * timing.cycles_per_ns),
        mean_cycles_(timing.pause_ns * timing.cycles_per_ns),
        random_(key),
        next_cycles_(from_cycles + random_.exponential(mean_gap_cycles_)) {}

  double next_cycles() const { return next_cycles_; }

  // Returns the length of the next pause, and plans the one after it.
  double take() {
    const double cycles = random_.exponential(mean_cycles_);
    next_cycles_ += cycles + random_.exponential(mean_gap_cycles_);
    return cycles;
  }

  // The sum of the squared lengths of those that start before `until_cycles`, in mean lengths.
  double squares_before(double until_cycles) const {
    double squares = 0;
    for (Pauses coming = *this; coming.next_cycles_ < until_cycles;) {
      const double cycles = coming.take();
      squares += cycles * cycles;
    }
    return squares ? squares / (mean_cycles_ * mean_cycles_) : 0;
  }

 private:
  double mean_gap_cycles_, mean_cycles_;
  Random random_;
  double next_cycles_;
};

}  // namespace waylab
