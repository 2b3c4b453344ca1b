// A core that runs a stream in a closed loop: the more it misses, the less it asks for.
#pragma once

#include <limits>

#include "sim/engine/agent.hpp"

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

  // Goes on where it stopped, on another core or after a pause.
  void move_to(const World& world, std::shared_ptr<Port> port) {
    port_ = std::move(port);
    clock_cycles_ = std::max(clock_cycles_, world.now_cycles);
  }

  void run(World& world, double until_cycles) override {
    while (clock_cycles_ < until_cycles && !finished) {
      if (!batch_.count) batch_ = stream_->next();
      if (!(finished = !batch_.count)) execute(world, until_cycles);
    }
  }

  void skip(World& world, double until_cycles) override {
    clock_cycles_ += until_cycles - world.now_cycles;
  }

 private:
  static constexpr double kLeastCyclesPerAccess = 0.1;

  struct Taken {
    size_t count;  // of the batch's entries
    Request* end;
    float instructions, accesses;
    bool plain;
  };

  // Takes the accesses that would reach `until_cycles` at the pace of the last ones.
  void execute(World& world, double until_cycles) {
    const double cycles_per_instruction = world.timing.cycles_per_instruction + own_stalls_;
    const double left_cycles = until_cycles - clock_cycles_;
    const float most_instructions = left_cycles / cycles_per_instruction;
    const size_t most = std::min<double>(std::min(batch_.count, kMostRequests),
                                         left_cycles / cycles_per_access_ + 1);
    if (region_->is_large()) {
      const Region::Locator locate(*region_);
      for (size_t index = 0; index < most; ++index) locate.prefetch(batch_.accesses[index].line);
    }
    const Taken taken = take(most, most_instructions);
    port_->requester.weight = batch_.weight;
    with_best_isa([&](auto isa) {
      world.caches.perform_all<decltype(isa)>(port_->requester, requests_.data(), taken.end,
                                              taken.plain);
    });
    batch_.accesses += taken.count;
    batch_.count -= taken.count;
    const double cycles = taken.instructions * cycles_per_instruction +
                          count_stalls(world, taken.end, cycles_per_instruction);
    record(cycles, taken.instructions, taken.accesses);
    cycles_per_access_ = std::max(cycles / taken.count, kLeastCyclesPerAccess);
    world.work += taken.count;
  }

  // Turns the batch's next accesses into requests. Apart, its loop keeps everything in registers.
  [[gnu::noinline]] Taken take(size_t most, float most_instructions) {
    const Region::Locator locate(*region_);
    const Access* access = batch_.accesses;
    Request* end = requests_.data();
    float instructions = 0, accesses = 0;
    bool plain = !region_->shared();
    for (const Access* last = access + most; access < last && instructions <= most_instructions;
         ++access) {
      instructions += access->instructions;
      accesses += access->accesses;
      if (__builtin_expect(access->operation > Operation::prefetch, false)) {
        if (access->operation == Operation::none) continue;
        plain = false;
      }
      *end++ = {locate(access->line), access->operation, uint8_t(access->pace), Source::nowhere};
    }
    return {size_t(access - batch_.accesses), end, instructions, accesses, plain};
  }

  double count_stalls(const World& world, const Request* end, double cycles_per_instruction) {
    const Stalls stalls =
        world.stalls(*port_, loads_in_flight_, batch_.mean_instructions * cycles_per_instruction);
    double cycles = 0, miss_cycles = 0;
    // The sums leave the host idle, so it fetches the next accesses, which another thread wrote.
    const Access* coming = batch_.accesses;
    for (const Request* request = requests_.data(); request < end; ++request) {
      __builtin_prefetch(coming);
      coming += coming < batch_.accesses + batch_.count;
      const Stalls::Cycles& stall = stalls.of(Pace(request->pace), request->source);
      cycles += stall.all;
      miss_cycles += stall.on_miss;
    }
    port_->progress[kSimulatedAccesses] += end - requests_.data();
    port_->progress[kStallCycles] += cycles * batch_.weight;
    port_->progress[kMissStallCycles] += miss_cycles * batch_.weight;
    return cycles * batch_.weight;
  }

  void record(double cycles, double instructions, double accesses) {
    auto& progress = port_->progress;
    clock_cycles_ += cycles;
    progress[kCycles] += cycles;
    progress[kBusyCycles] += cycles;
    progress[kOperationCycles] += cycles;
    progress[kInstructions] += instructions;
    progress[kAccesses] += accesses;
    progress[kOperations] += accesses;
    progress[kStallCycles] += instructions * std::max(own_stalls_, 0.0);  // a fit may be below 0
  }

  std::shared_ptr<Port> port_;
  std::shared_ptr<Region> region_;
  std::shared_ptr<Stream> stream_;
  double loads_in_flight_, own_stalls_;
  double clock_cycles_;
  double cycles_per_access_ = std::numeric_limits<double>::max();  // lately
  Batch batch_;
  std::array<Request, kMostRequests + kLookahead> requests_{};
};

}  // namespace waylab
