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

  void set_demand(const World& world, double most_instructions_per_ns) {
    least_cycles_per_instruction_ = world.timing.cycles_per_ns / most_instructions_per_ns;
  }

  // Of a core that has finished.
  double cycles_since_end(const World& world) const { return world.now_cycles - clock_cycles_; }

  void run(World& world, double until_cycles) override {
    while (clock_cycles_ < until_cycles && !finished) {
      if (!batch_.count) batch_ = stream_->next();
      if (!batch_.count && stream_->waits()) {
        // It halts. An agent that runs later in this step may yet let it go on from here.
        clock_cycles_ = std::max(clock_cycles_, world.now_cycles);
        return;
      }
      if (!(finished = !batch_.count)) execute(world, until_cycles);
    }
  }

  void skip(World& world, double until_cycles) override {
    clock_cycles_ += until_cycles - world.now_cycles;
  }

 private:
  static constexpr double kLeastCyclesPerAccess = 0.1;
  static constexpr size_t kMostEntries = kMostRequests / 2;  // each may walk the page table too
  static constexpr double kAveragedMisses = 1024;

  struct Taken {
    size_t count;  // of the batch's entries
    Request *first, *end;
    float instructions, accesses;
    unsigned walks;
    bool has_only_accesses;  // and no flush or non-temporal store
  };

  // Takes the accesses that would reach `until_cycles` at the pace of the last ones.
  void execute(World& world, double until_cycles) {
    const double own_stalls = own_stalls_ +
                              batch_.events.mispredictions * world.timing.misprediction_cycles +
                              batch_.events.tlb_refills * world.timing.tlb_refill_cycles;
    const double cycles_per_instruction = world.cycles_per_instruction(*port_) + own_stalls;
    const double left_cycles = until_cycles - clock_cycles_;
    const float most_instructions =
        left_cycles / std::max(cycles_per_instruction, least_cycles_per_instruction_);
    const size_t most = std::min<double>(std::min(batch_.count, kMostEntries),
                                         left_cycles / cycles_per_access_ + 1);
    Request* const first = world.requests.data();
    const Taken taken = batch_.has_walks ? take<true>(first, most, most_instructions)
                                         : take<false>(first, most, most_instructions);
    Requester& who = port_->requester;
    who.weight = batch_.weight;
    if (taken.has_only_accesses)
      world.caches.perform_accesses(who, first, taken.end, region_->shared());
    else
      world.caches.perform_all(who, first, taken.end);
    batch_.accesses += taken.count;
    batch_.count -= taken.count;
    const double work_cycles = batch_.mean_instructions * cycles_per_instruction;
    const Stalls stalls = world.stalls(*port_, batch_.overlap_or(loads_in_flight_), work_cycles);
    const Stalls::Cycles stalled = batch_.knows_overlap ? sum_overlapped(stalls, first, taken.end)
                                                        : stalls.sum(first, taken.end);
    const double cycles = taken.instructions * cycles_per_instruction + stalled.all * batch_.weight;
    record(taken, cycles, stalled, std::max(own_stalls, 0.0));  // a fit may be below 0
    cycles_per_access_ = std::max(cycles / taken.count, kLeastCyclesPerAccess);
    world.work += taken.count;
  }

  // Turns the batch's next accesses into requests. Apart, its loop keeps everything in registers.
  template <bool kHasWalks>
  [[gnu::noinline]] Taken take(Request* first, size_t most, float most_instructions) {
    if (kHasWalks) region_->map_page_table();
    const Region::Locator locate(*region_);
    const Access *access = batch_.accesses, *const last = access + most;
    for (const Access* coming = access; coming < last; ++coming) locate.prefetch(coming->line);
    Request* end = first;
    float instructions = 0, accesses = 0;
    unsigned quiet = 0;
    bool has_only_accesses = true;
    for (; access < last && instructions <= most_instructions; ++access) {
      prefetch_line(access + kMostEntries);  // another thread wrote them
      instructions += access->instructions;
      accesses += access->accesses;
      if (__builtin_expect(access->operation > Operation::prefetch, false)) {
        if (access->operation == Operation::none) {
          ++quiet;
          continue;
        }
        has_only_accesses = false;
      }
      const Access taken = *access;  // which the stores below cannot alias
      const uint8_t pace = uint8_t(taken.pace);
      const Line line = locate(taken.line);
      if (kHasWalks) {
        *end = {locate.table_entry(taken.line), Operation::page_walk, uint8_t(pace + Stalls::kWalk),
                taken.parallel, Source::nowhere};
        end += taken.walks;
      }
      *end++ = {line, taken.operation, pace, taken.parallel, Source::nowhere};
    }
    const size_t count = access - batch_.accesses;
    const unsigned walks = end - first - (count - quiet);
    return {count, first, end, instructions, accesses, walks, has_only_accesses};
  }

  // A miss in the LLC shares its wait only with those of its epoch that miss there too.
  Stalls::Cycles sum_overlapped(const Stalls& stalls, const Request* first, const Request* end) {
    Stalls::Cycles total{};
    for (const Request* request = first; request < end; ++request) {
      const Source source = request->source;
      const bool missed = source > Source::peer_l2;
      const double together = 1 + (request->parallel - 1) * (missed ? miss_ratio_ : 1);
      double cycles = stalls.of(request->pace, source).all / together;
      if (request->pace <= uint8_t(Pace::dependent)) {
        cycles = std::max(cycles, stalls.least_cycles(source));
        if (source != Source::l2) miss_ratio_ += (missed - miss_ratio_) / kAveragedMisses;
      } else if (request->pace >= Stalls::kWalk &&
                 request->pace <= Stalls::kWalk + uint8_t(Pace::dependent)) {
        cycles = std::max(cycles, stalls.least_walk_cycles(source));
      }
      total.all += cycles;
      total.on_miss += missed ? cycles : 0;
    }
    return total;
  }

  void record(const Taken& taken, double cycles, Stalls::Cycles stalled, double own_stalls) {
    auto& progress = port_->progress;
    clock_cycles_ += std::max(cycles, taken.instructions * least_cycles_per_instruction_);
    progress[kCycles] += cycles;
    progress[kBusyCycles] += cycles;
    progress[kOperationCycles] += cycles;
    progress[kInstructions] += taken.instructions;
    progress[kAccesses] += taken.accesses;
    progress[kOperations] += taken.accesses;
    progress[kSimulatedAccesses] += taken.end - taken.first - taken.walks;
    progress[kTlbMisses] += taken.walks * batch_.weight;
    progress[kStallCycles] += stalled.all * batch_.weight + taken.instructions * own_stalls;
    progress[kMissStallCycles] += stalled.on_miss * batch_.weight;
  }

  std::shared_ptr<Port> port_;
  std::shared_ptr<Region> region_;
  std::shared_ptr<Stream> stream_;
  double loads_in_flight_, own_stalls_;
  double least_cycles_per_instruction_ = 0;  // if it is quicker, it halts for the rest of the time
  double clock_cycles_;
  double cycles_per_access_ = std::numeric_limits<double>::max();  // lately
  double miss_ratio_ = 1;                                          // lately, in the LLC
  Batch batch_;
};

}  // namespace waylab
