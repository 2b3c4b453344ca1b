// What one kind of a polling core's accesses costs it, when few of their lines are simulated.
//
// The other lines draw from the kind's past outcomes: scaling a packet's own sampled lines instead
// would exaggerate tail latency. A burst's packets leave together, so they can draw together.
#pragma once

#include "sim/engine/sampled_access.hpp"

namespace waylab {

// The stalls of one burst.
struct Stalling {
  const Stalls& stalls;
  // Draws follow each other through the past outcomes from here on, so that misses that came
  // together stay together.
  uint64_t draw;
  Stalls::Cycles cycles{};
};

class CoreAccessKind {
 public:
  CoreAccessKind(Operation operation, Pace pace, const World& world)
      : sampled_(operation, world), pace_(pace) {
    totals_[0] = one_of(past(0));  // which stands in until there is an outcome
  }

  // It may leave some of the lines that are not simulated to `draw_rest`.
  void touch(World& world, Port& core, const Run& run, Stalling& burst) {
    const auto add_outcomes = [&](const Request* first, const Request* end) {
      remember(world, first, end);
      undrawn_lines_ -= end - first;
      for (; first < end; ++first) burst.cycles += burst.stalls.of(pace_, first->source);
    };
    for (uint32_t done = 0, count; done < run.count; done += count) {
      undrawn_lines_ += count = std::min(run.count - done, kRecent);
      sampled_.perform(world, core, {run.region, run.window, run.offset + done, count},
                       add_outcomes);
      // Or else many lines would share the chance outcomes of the last few.
      if (undrawn_lines_ >= kRecent / 2) draw_rest(world, burst);
    }
  }

  void touch_in_skipped_time(uint32_t lines) {
    undrawn_lines_ += lines;
    settled_draws_ += std::max(std::min(lines, kFewestDraws), lines / kLinesPerDraw);
  }

  void draw_rest(const World& world, Stalling& burst) {
    if (!undrawn_lines_) return;
    const uint32_t lines = std::exchange(undrawn_lines_, 0);
    const uint32_t draws = std::exchange(settled_draws_, 0);
    const uint64_t from = std::exchange(burst.draw, burst.draw + lines);
    const uint64_t mask = world.skipping ? settled_mask_ : recent_mask_;
    if (lines == 1)  // as below, but quicker
      burst.cycles += burst.stalls.of(pace_, past(~from & mask));
    else if (alike_ > mask)
      burst.cycles += burst.stalls.of(pace_, past(0)) * lines;
    else if (world.skipping)
      burst.cycles += draw_settled(world, burst.stalls, lines, draws, from);
    else
      burst.cycles += draw_recent(burst.stalls, lines, from);
  }

 private:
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
  [[gnu::noinline]] Stalls::Cycles draw_recent(const Stalls& stalls, uint32_t lines,
                                               uint64_t draw) const {
    const uint64_t recent = recent_mask_ + 1, from = draw & recent_mask_, to = from + lines;
    Tally tally = (to >> lowest_bit(recent)) * (tally_before(0) - tally_before(recent)) +
                  tally_before(recent - (to & recent_mask_)) - tally_before(recent - from);
    Stalls::Cycles sum{};
#pragma GCC unroll 8
    for (unsigned source = 0; source < unsigned(Source::nowhere); ++source, tally >>= 8)
      sum += stalls.of(pace_, Source(source)) * uint8_t(tally);
    return sum;
  }

  // The draws are spread over as many outcomes as so many lines have when they are simulated.
  [[gnu::noinline]] Stalls::Cycles draw_settled(const World& world, const Stalls& stalls,
                                                uint32_t lines, uint32_t draws,
                                                uint64_t draw) const {
    const double lines_each = double(lines) / draws;
    const uint32_t step =
        std::max(uint32_t(lines_each) >> lowest_bit(world.addresses->one_set_in), 1u);
    Stalls::Cycles sum{};
    for (; draws; --draws, draw += step) sum += stalls.of(pace_, past(~draw & settled_mask_));
    return sum * lines_each;
  }

  void remember(const World& world, const Request* first, const Request* end) {
    if (std::exchange(changes_, world.changes) != world.changes) changed_at_ = outcomes_;
    for (; first < end; ++first) {
      const Tally total = tally_before(0) + one_of(first->source);
      alike_ = first->source == past(0) ? alike_ + 1 : 1;
      kept_[outcomes_++ % kKept] = first->source;
      totals_[outcomes_ % totals_.size()] = total;
    }
    widen_windows();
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

  AccessKind sampled_;
  Pace pace_;
  uint32_t undrawn_lines_ = 0, settled_draws_ = 0;  // of this burst
  uint64_t outcomes_ = 0, changes_ = 0, changed_at_ = 0, recent_mask_ = 0, settled_mask_ = 0;
  uint64_t alike_ = 0;  // how many of the latest outcomes are the same
  std::vector<Source> kept_ = std::vector<Source>(kKept, Source::l2);
  std::array<Tally, 2 * kRecent> totals_{};  // up to each of the latest outcomes
};

}  // namespace waylab
