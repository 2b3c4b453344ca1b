// A core that polls rings.
#pragma once

#include "sim/engine/pauses.hpp"
#include "sim/engine/stage.hpp"

namespace waylab {

// It never idles: what it does not stall, it executes. Now and then it pauses, as for an interrupt.
class PollingCore {
 public:
  PollingCore(const World& world, std::shared_ptr<Port> port, uint64_t key)
      : port_(std::move(port)),
        pauses_(world.timing, world.now_cycles, key),
        draws_(scramble(key)),
        free_cycles_(world.now_cycles) {}

  std::vector<std::shared_ptr<Stage>> stages;
  double work_cycles = 0;  // for each packet of any stage
  double loads_in_flight = 1;

  void begin_step(const World& world) {
    const double line_cycles = Stage::kLineInstructions * world.cycles_per_instruction(*port_);
    stalls_ = world.stalls(*port_, loads_in_flight, line_cycles);
    started_cycles_ = free_cycles_;
    stalled_cycles_ = 0;
  }

  double next_start_cycles() const {
    double ready_cycles = pauses_.next_cycles();
    for (const auto& stage : stages)
      ready_cycles = std::min(ready_cycles, stage->next_ready_cycles());
    return std::max(ready_cycles, free_cycles_);
  }

  // Takes a pause that is due, or else serves the next stage in turn that has a packet.
  void act(World& world, double start_cycles) {
    if ((has_just_paused_ = start_cycles >= pauses_.next_cycles())) return pause(start_cycles);
    do {
      if (++turn_ >= stages.size()) turn_ = 0;
    } while (stages[turn_]->next_ready_cycles() > start_cycles);
    Effort effort{world, *port_, *stalls_, draws_};
    free_cycles_ = stages[turn_]->serve(effort, start_cycles, work_cycles);
    stalled_cycles_ += effort.stalling.cycles.all;
    port_->progress[kBusyCycles] += free_cycles_ - start_cycles;
    port_->progress[kAccesses] += effort.lines;
    port_->progress[kMissStallCycles] += effort.stalling.cycles.on_miss;
  }

  void end_step(World& world, double until_cycles) {
    for (const auto& stage : stages) stage->send_due(world, until_cycles);
    has_just_paused_ &= free_cycles_ > until_cycles;
    free_cycles_ = std::max(free_cycles_, until_cycles);
    const double cycles = free_cycles_ - started_cycles_;
    auto& progress = port_->progress;
    progress[kCycles] += cycles;
    progress[kStallCycles] += stalled_cycles_;
    progress[kInstructions] += (cycles - stalled_cycles_) / world.cycles_per_instruction(*port_);
  }

  Port& port() const { return *port_; }
  const Pauses& pauses() const { return pauses_; }
  // Its rings do not show yet what came in the meantime.
  bool has_just_paused() const { return has_just_paused_; }

  // For how long the next packet will have waited when the core is free.
  double late_cycles() const {
    double cycles = 0;
    for (const auto& stage : stages)
      cycles = std::max(cycles, free_cycles_ - stage->next_ready_cycles());
    return cycles;
  }

  bool is_overloaded() const {
    return std::any_of(stages.begin(), stages.end(),
                       [](const auto& stage) { return stage->is_nearly_full(); });
  }

  // Takes out the time between two instants, with the pauses in it.
  void jump(double from_cycles, double to_cycles) {
    free_cycles_ += to_cycles - from_cycles;
    while (pauses_.next_cycles() < to_cycles) pauses_.take();
    for (const auto& stage : stages) stage->delay(to_cycles - from_cycles);
  }

 private:
  void pause(double start_cycles) {
    const double cycles = pauses_.take();
    free_cycles_ = start_cycles + cycles;
    stalled_cycles_ += cycles;
  }

  std::shared_ptr<Port> port_;
  Pauses pauses_;
  Random draws_;
  std::optional<Stalls> stalls_;
  size_t turn_ = 0;
  bool has_just_paused_ = false;
  double free_cycles_, started_cycles_ = 0, stalled_cycles_ = 0;
};

}  // namespace waylab
