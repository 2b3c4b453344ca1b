// Several parts of one buffer, each used at its own rate: in a loop, or at random as a table is.
#pragma once

#include "traces/streams/generator.hpp"

namespace waylab {

class WorkingSets {
 public:
  static constexpr Pace kPace = Pace::overlapped;

  // The first `loops` of them are loops, and the rest tables.
  WorkingSets(const GeneratorSettings& settings, const std::vector<double>& sizes,
              const std::vector<double>& rates, size_t loops)
      : loops_(loops) {
    const double total_size = std::accumulate(sizes.begin(), sizes.end(), 0.0);
    const double total_rate = std::accumulate(rates.begin(), rates.end(), 0.0);
    const uint32_t kept = settings.footprint->kept();
    settings.bookmark->positions.resize(sizes.size());
    double size = 0, rate = 0;
    for (size_t index = 0; index < sizes.size(); ++index) {
      const uint32_t first = std::min<uint32_t>(kept * (size / total_size), kept - 1);
      size += sizes[index];
      rate += rates.at(index);
      const uint32_t lines = std::max<uint32_t>(kept * (size / total_size), first + 1) - first;
      uint64_t* position = &settings.bookmark->positions[index];
      parts_.push_back({rate / total_rate, first, lines, position, {lines, settings.layout_key}});
    }
    parts_.at(sizes.size() - 1).chance_up_to_here = 1;
  }

  double l1_miss_share() const { return 1; }

  // A loop's order is shuffled, so that a real core's prefetcher cannot follow it.
  uint32_t next(Random& random) {
    const double fraction = random.fraction();
    size_t index = 0;
    for (const Part& each : parts_) index += each.chance_up_to_here <= fraction;
    Part& part = parts_[index];
    if (index >= loops_) return part.first + random.below(part.lines);
    if (*part.position >= part.lines) *part.position = 0;
    return part.first + part.order((*part.position)++);
  }

 private:
  struct Part {
    double chance_up_to_here;
    uint32_t first, lines;
    uint64_t* position;
    Permutation order;
  };

  std::vector<Part> parts_;
  size_t loops_;
};

}  // namespace waylab
