// A core that runs a stream in a closed loop: the more it misses, the less it asks for.
#pragma once

#include "sim/agent.hpp"

namespace waylab {

class StreamCore final : public Agent {
 public:
  StreamCore(const World& world, std::shared_ptr<Port> port, std::shared_ptr<Region> region,
             std::shared_ptr<Stream> stream, double loads_in_flight,
             double own_stalls_per_instruction)
      : port_(std::move(port)),
        region_(std::move(region)),
        stream_(std::move(stream)),
        loads_in_flight_(loads_in_flight),
        own_stalls_(own_stalls_per_instruction),
        clock_cycles_(world.now_cycles) {}

  void run(World& world, double until_cycles) override {
    while (clock_cycles_ < until_cycles && (next_ < located_ || locate_more()))
      world.work +=
          with_best_isa([&](auto isa) { return execute<decltype(isa)>(world, until_cycles); });
  }

 private:
  static constexpr size_t kWindow = 512;    // accesses translated at a time
  static constexpr size_t kLookahead = 12;  // how early the host fetches an access's sets

  bool locate_more() {
    batch_.accesses += located_;
    batch_.count -= located_;
    if (!batch_.count) batch_ = stream_->next();
    next_ = 0;
    located_ = std::min(batch_.count, kWindow);
    for (size_t index = 0; index < located_; ++index)
      if (batch_.accesses[index].operation != Operation::none)
        lines_[index] = region_->line(batch_.accesses[index].line);
    finished = !located_;
    return !finished;
  }

  template <class Isa>
  size_t execute(World& world, double until_cycles) {
    Requester& who = port_->requester;
    WayCache& llc = who.socket->llc;
    const double weight = who.weight = batch_.weight;
    const double cycles_per_instruction = world.timing.cycles_per_instruction + own_stalls_;
    const Stalls stalls =
        world.stalls(*port_, loads_in_flight_, batch_.mean_instructions * cycles_per_instruction);
    std::array<uint32_t, Stalls::kCases> outcomes{};
    double clock = clock_cycles_, instructions = 0, accesses = 0;
    size_t index = next_;
    for (; index < located_ && clock < until_cycles; ++index) {
      const Line coming = lines_[index + kLookahead];
      const uint32_t leaver_home = who.l2->next_leaver_home<Isa>(coming);
      __builtin_prefetch(llc.tags(coming.home));
      __builtin_prefetch(llc.tags(leaver_home));
      __builtin_prefetch(llc.owners(leaver_home));

      const Access& access = batch_.accesses[index];
      const Source source = world.caches.perform<Isa>(who, access.operation, lines_[index]);
      const unsigned outcome = Stalls::index(access.pace, source);
      ++outcomes[outcome];
      instructions += access.instructions;
      accesses += access.accesses;
      clock += access.instructions * cycles_per_instruction + weight * stalls[outcome];
    }
    const size_t done = index - std::exchange(next_, index);
    record(clock - std::exchange(clock_cycles_, clock), instructions, accesses, stalls, outcomes);
    return done;
  }

  void record(double cycles, double instructions, double accesses, const Stalls& stalls,
              const std::array<uint32_t, Stalls::kCases>& outcomes) {
    auto& progress = port_->progress;
    progress[kCycles] += cycles;
    progress[kOperationCycles] += cycles;
    progress[kInstructions] += instructions;
    progress[kAccesses] += accesses;
    progress[kOperations] += accesses;
    progress[kStallCycles] += instructions * own_stalls_;
    for (unsigned outcome = 0; outcome < Stalls::kCases; ++outcome) {
      if (!outcomes[outcome] || Source(outcome % kSources) == Source::nowhere) continue;
      const double stalled = outcomes[outcome] * batch_.weight * stalls[outcome];
      progress[kSimulatedAccesses] += outcomes[outcome];
      progress[kStallCycles] += stalled;
      if (Stalls::is_llc_miss(outcome)) progress[kMissStallCycles] += stalled;
    }
  }

  std::shared_ptr<Port> port_;
  std::shared_ptr<Region> region_;
  std::shared_ptr<Stream> stream_;
  double loads_in_flight_, own_stalls_;
  double clock_cycles_;
  Batch batch_;
  size_t next_ = 0, located_ = 0;
  std::array<Line, kWindow + kLookahead> lines_{};  // stale entries only misguide a prefetch
};

}  // namespace waylab
