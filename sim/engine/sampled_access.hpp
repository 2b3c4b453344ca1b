// Accesses by agents whose queues must see every packet, even when few lines are simulated.
#pragma once

#include "sim/engine/agent.hpp"

namespace waylab {

// Neighbouring lines of a region.
struct Run {
  const Region& region;
  Window window;  // the run starts at its first line or later
  uint32_t offset, count;

  static Run at(const Region& region, uint32_t first, uint32_t count) {
    return {region, region.window(first), 0, count};
  }
};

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

  // Returns how many lines were simulated.
  unsigned perform(World& world, Port& port, const Run& run) {
    unweighed_lines_ += run.count;
    if (run.offset + run.count >= Window::kLines) return perform_long(world, port, run);
    const uint64_t wanted = run.window.wanted >> run.offset & ((uint64_t{1} << run.count) - 1);
    return wanted ? simulate(world, port, run.region, run.window.first + run.offset, wanted) : 0;
  }

  // Calls on_outcome(source) for every line of the run, simulated or not. Draws follow each other
  // through the recent outcomes from `draw` on, so that misses that came together stay together.
  template <class OnOutcome>
  void perform_or_draw(World& world, Port& port, const Run& run, uint64_t& draw,
                       OnOutcome on_outcome) {
    for (uint32_t done = 0, count; done < run.count; done += count) {
      count = std::min<uint32_t>(run.count - done, kRecent);
      const unsigned simulated =
          perform(world, port, {run.region, run.window, run.offset + done, count});
      for (unsigned line = 1; line <= simulated; ++line)
        on_outcome(recent_[(outcomes_ - line) % kRecent]);
      for (unsigned line = simulated; line < count; ++line) on_outcome(recent_[draw++ % kRecent]);
    }
  }

 private:
  static constexpr double kSmoothingSamples = 64;
  static constexpr uint32_t kRecent = 64;

  [[gnu::noinline]] unsigned perform_long(World& world, Port& port, const Run& run) {
    unsigned simulated = 0;
    const uint32_t start = run.window.first + run.offset, end = start + run.count;
    for (uint32_t first = start; first < end; first += Window::kLines) {
      const uint64_t in_run =
          UINT64_MAX >> (Window::kLines - std::min(end - first, Window::kLines));
      simulated +=
          simulate(world, port, run.region, first, run.region.window(first).wanted & in_run);
    }
    return simulated;
  }

  [[gnu::noinline]] unsigned simulate(World& world, Port& port, const Region& region,
                                      uint32_t first, uint64_t wanted) {
    const Region::Locator locate(region);
    unsigned simulated = 0;
    for (; wanted; wanted &= wanted - 1, ++simulated) {
      port.requester.weight = next_weight();
      const Line line = locate(first + lowest_bit(wanted));
      const Source source = world.caches.perform_one(port.requester, operation_, line);
      if (outcomes_ < kRecent) std::fill(recent_.begin() + outcomes_, recent_.end(), source);
      recent_[outcomes_++ % kRecent] = source;
    }
    port.progress[kSimulatedAccesses] += simulated;
    world.work += simulated;
    return simulated;
  }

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
  std::array<Source, kRecent> recent_;
  uint64_t outcomes_ = 0;
};

}  // namespace waylab
