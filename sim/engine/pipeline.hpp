// Cores that poll rings, and the order in which cores that feed each other take their turns.
#pragma once

#include "sim/engine/stage.hpp"

namespace waylab {

// It never idles: what it does not stall, it executes. Now and then it pauses, as for an interrupt.
class PollingCore {
 public:
  PollingCore(const World& world, std::shared_ptr<Port> port, uint64_t key)
      : port_(std::move(port)),
        pauses_(key),
        draws_(scramble(key)),
        free_cycles_(world.now_cycles) {
    plan_pause(world.timing, free_cycles_);
  }

  std::vector<std::shared_ptr<Stage>> stages;
  double work_cycles = 0;  // for each packet of any stage

  void begin_step(const World& world) {
    const double line_cycles = Stage::kLineInstructions * world.timing.cycles_per_instruction;
    stalls_ = world.stalls(*port_, Stage::kLoadsInFlight, line_cycles);
    started_cycles_ = free_cycles_;
    stalled_cycles_ = 0;
  }

  double next_start_cycles() const {
    double ready_cycles = pause_cycles_;
    for (const auto& stage : stages)
      ready_cycles = std::min(ready_cycles, stage->next_ready_cycles());
    return std::max(ready_cycles, free_cycles_);
  }

  // Takes a pause that is due, or else serves the next stage in turn that has a packet.
  void act(World& world, double start_cycles) {
    if (start_cycles >= pause_cycles_) return pause(world.timing, start_cycles);
    do {
      if (++turn_ >= stages.size()) turn_ = 0;
    } while (stages[turn_]->next_ready_cycles() > start_cycles);
    Effort effort{world, *port_, *stalls_, draws_};
    free_cycles_ = stages[turn_]->serve(effort, start_cycles, work_cycles);
    stalled_cycles_ += effort.stalled_cycles;
    port_->progress[kBusyCycles] += free_cycles_ - start_cycles;
    port_->progress[kAccesses] += effort.lines;
    port_->progress[kMissStallCycles] += effort.miss_stalled_cycles;
  }

  void end_step(const World& world, double until_cycles) {
    free_cycles_ = std::max(free_cycles_, until_cycles);
    const double cycles = free_cycles_ - started_cycles_;
    auto& progress = port_->progress;
    progress[kCycles] += cycles;
    progress[kStallCycles] += stalled_cycles_;
    progress[kInstructions] += (cycles - stalled_cycles_) / world.timing.cycles_per_instruction;
  }

 private:
  void plan_pause(const Timing& timing, double from_cycles) {
    pause_cycles_ = from_cycles + pauses_.exponential(timing.pause_gap_ns) * timing.cycles_per_ns;
  }

  void pause(const Timing& timing, double start_cycles) {
    const double cycles = pauses_.exponential(timing.pause_ns) * timing.cycles_per_ns;
    free_cycles_ = start_cycles + cycles;
    stalled_cycles_ += cycles;
    plan_pause(timing, pause_cycles_ + cycles);
  }

  std::shared_ptr<Port> port_;
  Random pauses_, draws_;
  std::optional<Stalls> stalls_;
  size_t turn_ = 0;
  double free_cycles_, pause_cycles_ = 0, started_cycles_ = 0, stalled_cycles_ = 0;
};

// Whichever core can start earliest goes next, so no packet is handled before it has been sent.
class Pipeline final : public Agent {
 public:
  std::vector<std::shared_ptr<PollingCore>> cores;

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
};

}  // namespace waylab
