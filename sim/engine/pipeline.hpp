// Polling cores that feed each other, in simulated time and in skipped time.
//
// Tails and drops come from rare long pauses, which the simulated part of a run would miss or
// overcount. So queues go on through skipped time, with outcomes drawn in place of cache accesses.
// That time is cut into blocks, sorted by how long their pauses are. Blocks of a rare kind are all
// run, and of a common kind only enough to stand in for the rest: stratified sampling.
#pragma once

#include "sim/engine/buffer_order.hpp"
#include "sim/engine/polling_core.hpp"
#include "sim/engine/stratum.hpp"

namespace waylab {

class Pipeline final : public Agent {
 public:
  std::vector<std::shared_ptr<PollingCore>> cores;

  // Whichever core can start earliest goes next, so no packet is handled before it has been sent.
  void run(World& world, double until_cycles) override {
    for (const auto& core : cores) core->begin_step(world);
    while (true) {
      PollingCore* earliest = nullptr;
      double earliest_cycles = until_cycles;
      for (const auto& core : cores)
        if (const double start_cycles = core->next_start_cycles(); start_cycles < earliest_cycles) {
          earliest = core.get();
          earliest_cycles = start_cycles;
        }
      if (!earliest) break;
      earliest->act(world, earliest_cycles);
    }
    for (const auto& core : cores) core->end_step(world, until_cycles);
  }

  void skip(World& world, double until_cycles) override {
    if (std::exchange(changes_, world.changes) != world.changes) strata_ = {};
    const double block_cycles = kBlockNs * world.timing.cycles_per_ns;
    const Stratum::Ports ports = all_ports();
    const double period_packets = longest_period_packets();
    std::vector<BufferOrder> orders = buffer_orders();
    double now_cycles = world.now_cycles;
    while (now_cycles + block_cycles <= until_cycles) {
      if (!is_at_rest(world)) {
        run(world, now_cycles += block_cycles / kChecksPerBlock);
        continue;
      }
      const double from_cycles = now_cycles;
      Stratum& stratum = stratum_until(from_cycles + block_cycles);
      if (stratum.is_known(period_packets) && stratum.mean_cycles() < kSlowBlocks * block_cycles) {
        if (from_cycles + stratum.mean_cycles() > until_cycles) break;
        if (is_rarer(from_cycles + stratum.mean_cycles(), stratum)) {  // just after the block
          run(world, now_cycles += block_cycles);
          continue;
        }
        now_cycles += stratum.mean_cycles();
        for (const auto& core : cores) core->jump(from_cycles, now_cycles);
        stratum.skip_block();
      } else {
        stratum.begin(ports);
        now_cycles = run_block(world, stratum, from_cycles, until_cycles);
        stratum.end(ports, now_cycles - from_cycles);
      }
    }
    run(world, until_cycles);
    for (Stratum& stratum : strata_) stratum.settle(ports);
    for (BufferOrder& order : orders) order.restore();
  }

 private:
  static constexpr double kBlockNs = 1e6, kMostBlocksJoined = 32, kChecksPerBlock = 16;
  // Near saturation blocks last this many times as long, and a few of them show too little.
  static constexpr double kSlowBlocks = 1.5;
  static constexpr double kRestingLateNs = 10'000;
  static constexpr size_t kStrata = 64;

  Stratum& stratum_until(double end_cycles) {
    double squares = 0;  // which the longest pause dominates
    for (const auto& core : cores) squares += core->pauses().squares_before(end_cycles);
    return strata_[std::min<size_t>(std::ceil(2 * std::sqrt(squares)), kStrata - 1)];
  }

  // Whether a pause is coming that must be run for itself: neither jumped over nor multiplied.
  bool is_rarer(double end_cycles, const Stratum& than) {
    const Stratum& coming = stratum_until(end_cycles);
    return &coming > &than && !coming.is_known(longest_period_packets());
  }

  // A block goes on until the backlog that it caused is gone, since the next one that is run may
  // stand in for many. Returns when it ended.
  double run_block(World& world, const Stratum& stratum, double from_cycles, double until_cycles) {
    const double block_cycles = kBlockNs * world.timing.cycles_per_ns;
    const Backlogs before = backlogs();
    const double last_cycles =
        std::min(from_cycles + kMostBlocksJoined * block_cycles, until_cycles);
    double end_cycles = from_cycles + block_cycles;
    run(world, end_cycles);
    while (end_cycles < last_cycles && !(has_recovered(before) && is_at_rest(world))) {
      const double next_cycles = std::min(end_cycles + block_cycles / kChecksPerBlock, last_cycles);
      if (is_rarer(next_cycles, stratum)) break;
      run(world, end_cycles = next_cycles);
    }
    return end_cycles;
  }

  // A jump leaves the queues as they are, so no backlog may be growing or draining.
  bool is_at_rest(const World& world) const {
    return std::all_of(cores.begin(), cores.end(), [&](const auto& core) {
      return core->late_cycles() < kRestingLateNs * world.timing.cycles_per_ns ||
             core->is_overloaded();
    });
  }

  using Backlogs = std::vector<uint32_t>;

  Backlogs backlogs() const {
    Backlogs found;
    for (const auto& core : cores)
      for (const auto& stage : core->stages) found.push_back(stage->backlog());
    return found;
  }

  bool has_recovered(const Backlogs& before) const {
    auto earlier = before.begin();
    for (const auto& core : cores) {
      if (core->has_just_paused()) return false;
      for (const auto& stage : core->stages)
        if (stage->backlog() > *earlier++ + stage->most_in_burst()) return false;
    }
    return true;
  }

  Stratum::Ports all_ports() const {
    Stratum::Ports ports;
    const auto add = [&](Port& port) {
      if (std::find(ports.begin(), ports.end(), &port) == ports.end()) ports.push_back(&port);
    };
    for (const auto& core : cores) {
      add(core->port());
      for (const auto& stage : core->stages) add(stage->device().port());
    }
    return ports;
  }

  std::vector<BufferOrder> buffer_orders() const {
    std::vector<Ring*> rings;
    for (const auto& core : cores)
      for (const auto& stage : core->stages)
        for (Ring* ring : stage->rings())
          if (ring && std::find(rings.begin(), rings.end(), ring) == rings.end())
            rings.push_back(ring);
    std::vector<BufferOrder> orders;
    for (Ring* ring : rings)
      if (ring->has_posted_buffers()) orders.emplace_back(*ring, rings);
    return orders;
  }

  double longest_period_packets() const {
    double packets = 1;
    for (const auto& core : cores)
      for (const auto& stage : core->stages)
        packets = std::max(packets, stage->device().period_packets());
    return packets;
  }

  std::array<Stratum, kStrata> strata_;
  uint64_t changes_ = 0;
};

}  // namespace waylab
