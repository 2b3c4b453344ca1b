// Which of a recording's misses are in flight together, from the loads that their addresses need.
//
// Misses are dealt into epochs (Chou, Fahs and Abraham, ISCA 2004). A miss starts in the epoch
// after that of the load it depends on, and after that of any miss a whole window before it. The
// misses of one epoch share one latency.
#pragma once

#include <algorithm>

#include "traces/files/chunk.hpp"

namespace waylab {

class Overlap {
 public:
  Overlap(uint32_t window_instructions, uint32_t l2_lines)
      : window_instructions_(window_instructions), recent_lines_(l2_lines, UINT32_MAX) {}

  // Turns each entry's `producer` into its `parallel`. A miss that goes past L2 overlaps with
  // others that do, and the short wait for L2 with any.
  void assign(std::vector<Access>& accesses) {
    std::vector<Miss> near, far;
    double position = 0;
    for (uint32_t index = 0; index < accesses.size(); ++index) {
      const Access& access = accesses[index];
      position += access.instructions;
      if (access.operation == Operation::none) continue;
      const bool is_recent = note_use(access.line);
      if (access.pace != Pace::overlapped) continue;
      near.push_back({position, index});
      if (!is_recent) far.push_back({position, index});
    }
    deal_into_epochs(near, accesses);
    deal_into_epochs(far, accesses);
    for (Access& access : accesses) access.parallel = 1;
    for (const auto* misses : {&near, &far})
      for (const Miss& miss : *misses) {
        accesses[miss.index].parallel = miss.parallel;
        accesses[miss.index].pace = miss.waits ? Pace::dependent : Pace::overlapped;
      }
  }

 private:
  // With more between a load and its use, the core has other work to do while it waits.
  static constexpr double kShortGapInstructions = 32;

  struct Miss {
    double position;  // in instructions
    uint32_t index, epoch = 0;
    uint8_t parallel = 1;
    bool waits = false;
  };

  // Where a value comes from.
  struct Chain {
    uint32_t first_epoch = 0;  // in which it can be used
    double position = 0;       // of the last miss that it needs
  };

  // Whether an L2 would hold the line, roughly, since no policy may change the answer.
  bool note_use(uint32_t line) {
    const uint64_t slot = (line * kGoldenRatio >> 32) * recent_lines_.size() >> 32;
    return std::exchange(recent_lines_[slot], line) == line;
  }

  void deal_into_epochs(std::vector<Miss>& misses, const std::vector<Access>& accesses) const {
    std::vector<Chain> chains(accesses.size());
    std::vector<uint32_t> sizes(misses.size());
    auto miss = misses.begin(), oldest = miss;
    uint32_t first_open = 0;
    for (uint32_t index = 0; miss != misses.end(); ++index) {
      const uint32_t producer = accesses[index].producer;
      Chain& chain = chains[index] =
          producer && producer <= index ? chains[index - producer] : Chain{};
      if (index != miss->index) continue;
      for (; miss->position - oldest->position >= window_instructions_; ++oldest)
        first_open = std::max(first_open, oldest->epoch + 1);
      miss->epoch = std::max(chain.first_epoch, first_open);
      miss->waits =
          chain.first_epoch > first_open && miss->position - chain.position < kShortGapInstructions;
      ++sizes[miss->epoch];
      chain = {miss->epoch + 1, miss->position};
      ++miss;
    }
    for (Miss& each : misses) each.parallel = std::min<uint32_t>(sizes[each.epoch], UINT8_MAX);
  }

  double window_instructions_;
  std::vector<uint32_t> recent_lines_;
};

}  // namespace waylab
