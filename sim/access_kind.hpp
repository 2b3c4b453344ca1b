// Accesses by agents whose queues must see every packet, even when few lines are simulated.
#pragma once

#include "sim/agent.hpp"

namespace waylab {

// One kind of access, such as "the core reads a header". Simulated lines go to the caches and are
// weighted by the kind's own sampled share. The others draw from the kind's recent outcomes:
// scaling a packet's own sampled lines instead would exaggerate tail latency.
class AccessKind {
 public:
  AccessKind(Operation operation, const World& world)
      : operation_(operation),
        sampled_(world.addresses->one_set_in > 1),
        unweighed_lines_((kSmoothingSamples - 1) * world.addresses->one_set_in) {
    recent_.fill(Source::l2);
  }

  // Calls on_outcome(source) for each simulated line of the run. Returns how many there were.
  template <class OnOutcome>
  unsigned perform(World& world, Port& port, const Region& region, uint32_t first, uint32_t count,
                   OnOutcome on_outcome) {
    unsigned simulated = 0;
    unweighed_lines_ += count;
    for (const uint32_t end = first + count; first < end;) {
      const uint32_t within = first % kLinesPerPage;
      const uint32_t length = std::min(end - first, kLinesPerPage - within);
      uint64_t wanted = region.wanted_lines(first / kLinesPerPage) >> within;
      for (wanted &= UINT64_MAX >> (64 - length); wanted; wanted &= wanted - 1, ++simulated) {
        port.requester.weight = next_weight();
        const Line line = region.line(first + lowest_bit(wanted));
        on_outcome(world.caches.perform_one(port.requester, operation_, line));
        ++port.progress[kSimulatedAccesses];
        ++world.work;
      }
      first += length;
    }
    return simulated;
  }

  void perform(World& world, Port& port, const Region& region, uint32_t first, uint32_t count) {
    perform(world, port, region, first, count, [](Source) {});
  }

  // Calls on_outcome(source) for every line of the run, simulated or not.
  template <class OnOutcome>
  void perform_or_draw(World& world, Port& port, const Region& region, uint32_t first,
                       uint32_t count, Random& random, OnOutcome on_outcome) {
    const unsigned simulated = perform(world, port, region, first, count, [&](Source source) {
      recent_[outcomes_++ % recent_.size()] = source;
      on_outcome(source);
    });
    const uint32_t known = std::min<uint64_t>(outcomes_, recent_.size());
    for (unsigned line = simulated; line < count; ++line) on_outcome(recent_[random.below(known)]);
  }

 private:
  static constexpr double kSmoothingSamples = 64;

  // Weights add up to the lines passed, yet one that follows a long gap weighs hardly more.
  double next_weight() {
    if (!sampled_) return 1;
    const double weight = unweighed_lines_ / kSmoothingSamples;
    unweighed_lines_ -= weight;
    return weight;
  }

  Operation operation_;
  bool sampled_;
  double unweighed_lines_;
  std::array<Source, 64> recent_;
  uint64_t outcomes_ = 0;
};

}  // namespace waylab
