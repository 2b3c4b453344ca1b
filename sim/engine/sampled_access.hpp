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
    totals_[0] = one_of(past(0));  // which stands in until there is an outcome
  }

  // Returns how many lines were simulated.
  unsigned perform(World& world, Port& port, const Run& run) {
    if (run.offset + run.count >= Window::kLines) return perform_long(world, port, run);
    unweighed_lines_ += run.count;
    const uint64_t wanted = run.window.wanted >> run.offset & ((uint64_t{1} << run.count) - 1);
    return wanted ? simulate(world, port, run.region, run.window.first + run.offset, wanted) : 0;
  }

  // Calls on_outcome(source, lines) for all lines of the run, simulated or not. Draws follow each
  // other through the recent outcomes from `draw` on, so that misses that came together stay
  // together.
  template <class OnOutcome>
  void perform_or_draw(World& world, Port& port, const Run& run, uint64_t& draw,
                       OnOutcome on_outcome) {
    if (world.skipping) return draw_settled(world, run.count, draw, on_outcome);
    if (run.count == 1)
      return on_outcome(past(perform(world, port, run) ? 0 : ~draw++ & recent_mask_), 1);
    for (uint32_t done = 0, count; done < run.count; done += count) {
      count = std::min<uint32_t>(run.count - done, kRecent);
      const unsigned simulated =
          perform(world, port, {run.region, run.window, run.offset + done, count});
      Tally tally =
          tally_before(0) - tally_before(simulated) + draw_recent(count - simulated, draw);
#pragma GCC unroll 8
      for (unsigned source = 0; source < unsigned(Source::nowhere); ++source, tally >>= 8)
        on_outcome(Source(source), uint8_t(tally));
    }
  }

 private:
  static constexpr double kSmoothingSamples = 64;
  static constexpr uint32_t kRecent = 64, kKept = 1 << 14, kFewestDraws = 4, kLinesPerDraw = 16;
  static constexpr uint64_t kAgeInWindows = 8;

  // Counts of outcomes, a byte for each source. Totals overflow, but their differences are right.
  using Tally = uint64_t;
  static constexpr Tally one_of(Source source) { return Tally{1} << 8 * unsigned(source); }

  Source past(uint64_t age) const { return kept_[(outcomes_ - 1 - age) % kKept]; }
  // Of all outcomes but the `latest`.
  Tally tally_before(uint64_t latest) const {
    return totals_[(outcomes_ - latest) % totals_.size()];
  }

  // The draws go round and round the recent outcomes.
  Tally draw_recent(uint32_t lines, uint64_t& draw) const {
    const uint64_t recent = recent_mask_ + 1, from = draw & recent_mask_, to = from + lines;
    draw += lines;
    return (to >> lowest_bit(recent)) * (tally_before(0) - tally_before(recent)) +
           tally_before(recent - (to & recent_mask_)) - tally_before(recent - from);
  }

  // The draws are spread over as many outcomes as such a run has when it is simulated.
  template <class OnOutcome>
  void draw_settled(const World& world, uint32_t lines, uint64_t& draw, OnOutcome on_outcome) {
    if (lines == 1) return on_outcome(past(~draw++ & settled_mask_), 1);  // as below, but quicker
    const uint32_t draws = std::max(std::min(lines, kFewestDraws), lines / kLinesPerDraw);
    const double lines_each = lines > draws ? double(lines) / draws : 1;
    const uint32_t step =
        std::max(uint32_t(lines_each) >> lowest_bit(world.addresses->one_set_in), 1u);
    for (uint32_t done = 0; done < draws; ++done, draw += step)
      on_outcome(past(~draw & settled_mask_), lines_each);
  }

  // Skipped time draws from up to half of the outcomes since the last change, since the few
  // recent ones would give all of it their own chance share of misses.
  void widen_windows() {
    // The first outcomes are of cold caches, and must not be drawn for long after those have
    // filled.
    while (recent_mask_ < kRecent - 1 && outcomes_ > kAgeInWindows * 2 * (recent_mask_ + 1))
      recent_mask_ = 2 * recent_mask_ + 1;
    const uint64_t count = std::clamp<uint64_t>((outcomes_ - changed_at_) / 2, 1, kKept);
    settled_mask_ = std::max(UINT64_MAX >> __builtin_clzll(count) >> 1, recent_mask_);
  }

  [[gnu::noinline]] unsigned perform_long(World& world, Port& port, const Run& run) {
    unsigned simulated = 0;
    const uint32_t start = run.window.first + run.offset, end = start + run.count;
    for (uint32_t first = start; first < end; first += Window::kLines) {
      const uint32_t count = std::min(end - first, Window::kLines);
      const uint64_t in_run = UINT64_MAX >> (Window::kLines - count);
      unweighed_lines_ += count;  // all at once, a large block's first lines would weigh the most
      simulated +=
          simulate(world, port, run.region, first, run.region.window(first).wanted & in_run);
    }
    return simulated;
  }

  [[gnu::noinline]] unsigned simulate(World& world, Port& port, const Region& region,
                                      uint32_t first, uint64_t wanted) {
    const Region::Locator locate(region);
    if (std::exchange(changes_, world.changes) != world.changes) {
      changed_at_ = outcomes_;
      settled_mask_ = recent_mask_;
    }
    std::array<Request, Window::kLines> requests;
    unsigned simulated = 0;
    double weight = 0;
    for (; wanted; wanted &= wanted - 1, weight += next_weight())
      requests[simulated++] = {locate(first + lowest_bit(wanted)), operation_, 0, 0, {}};
    if (!simulated) return 0;
    port.requester.weight = weight / simulated;
    world.caches.perform_all(port.requester, requests.data(), requests.data() + simulated);
    for (unsigned index = 0; index < simulated; ++index) {
      const Tally total = tally_before(0) + one_of(requests[index].source);
      kept_[outcomes_++ % kKept] = requests[index].source;
      totals_[outcomes_ % totals_.size()] = total;
    }
    widen_windows();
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
  std::vector<Source> kept_ = std::vector<Source>(kKept, Source::l2);
  std::array<Tally, 2 * kRecent> totals_{};  // up to each of the latest outcomes
  uint64_t outcomes_ = 0, changes_ = 0, changed_at_ = 0, recent_mask_ = 0, settled_mask_ = 0;
};

}  // namespace waylab
