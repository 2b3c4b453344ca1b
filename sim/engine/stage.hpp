// What one core does with the packets of one ring: touch them, look them up, and pass them on.
#pragma once

#include <optional>

#include "sim/engine/device_queue.hpp"

namespace waylab {

// A hash table of per-flow state: buckets, and then an entry for each flow.
struct FlowTable {
  static constexpr uint32_t kFlowsPerBucket = 8;

  std::shared_ptr<Region> region;
  uint32_t first_flow, flows;  // those that reach this queue
  uint32_t first_entry_line, entry_lines;
  bool writes;
};

struct Treatment {
  uint32_t touched_lines;
  double work_cycles;
  std::vector<FlowTable> tables;
};

// A core's accesses during one burst, and the time that they take.
struct Effort {
  World& world;
  Port& core;
  const Stalls& stalls;
  Random& random;
  uint64_t draw = random.next();
  double stalled_cycles = 0, miss_stalled_cycles = 0;
  uint32_t lines = 0;

  void touch(AccessKind& kind, const Run& run, Pace pace) {
    lines += run.count;
    kind.perform_or_draw(world, core, run, draw, [&](Source source, double count) {
      stalled_cycles += count * stalls.of(pace, source).all;
      miss_stalled_cycles += count * stalls.of(pace, source).on_miss;
    });
  }
};

class Stage {
 public:
  // A DPDK forwarder spends about 190 cycles on a packet, and prefetches within a burst.
  static constexpr double kPacketInstructions = 340, kBurstInstructions = 100;
  static constexpr double kLineInstructions = 8, kLoadsInFlight = 4;

  // Packets are copied if `output` has buffers of its own, and end here if there is none. The
  // device fills `input` if this stage `receives`, and drains `output` if it `transmits`.
  Stage(const World& world, std::shared_ptr<DeviceQueue> device, std::shared_ptr<Ring> input,
        std::optional<std::shared_ptr<Ring>> output, bool receives, bool transmits,
        uint32_t most_in_burst)
      : device_(std::move(device)),
        input_(std::move(input)),
        output_(output.value_or(nullptr)),
        receives_(receives),
        transmits_(transmits),
        most_in_burst_(most_in_burst),
        kinds_{world} {}

  void set_treatment(const World& world, Treatment treatment) {
    treatment_ = std::move(treatment);
    lookups_.clear();
    for (const FlowTable& table : treatment_.tables)
      lookups_.push_back(
          {{Operation::load, world}, {table.writes ? Operation::store : Operation::load, world}});
  }

  double next_ready_cycles() const {
    const double packet_cycles =
        std::min(input_->next_ready_cycles(), receives_ ? device_->next_arrival_cycles() : kNever);
    return std::max(packet_cycles, transmits_ ? device_->takes_more_cycles() : 0);
  }

  const DeviceQueue& device() const { return *device_; }

  uint32_t backlog() const { return input_->size(); }
  uint32_t most_in_burst() const { return most_in_burst_; }

  // Takes time out: what was due in it is due as much later.
  void delay(double cycles) {
    input_->delay(cycles);
    if (receives_) device_->delay(cycles);
  }

  // Handles one burst from `start_cycles` on, and returns when it ends.
  [[gnu::flatten]] double serve(Effort& effort, double start_cycles, double core_work_cycles) {
    World& world = effort.world;
    Ring& input = *input_;
    if (receives_) device_->receive(world, input, start_cycles);
    const uint32_t most = std::min(input.size(), most_in_burst_);
    const uint32_t first_passed = output_ ? output_->size() : 0;
    uint32_t burst = 0;
    for (; burst < most && input[burst].ready_cycles <= start_cycles; ++burst) {
      examine(effort, burst);
      if (output_) pass_on(effort, input[burst]);
    }
    const double instructions =
        kBurstInstructions + burst * kPacketInstructions + effort.lines * kLineInstructions;
    const double end_cycles = start_cycles + instructions * world.timing.cycles_per_instruction +
                              burst * (treatment_.work_cycles + core_work_cycles) +
                              effort.stalled_cycles;
    if (receives_) device_->receive(world, input, end_cycles);  // its descriptors are not free yet
    finish(world, burst, first_passed, end_cycles);
    return end_cycles;
  }

 private:
  struct Kinds {
    const World& world;
    AccessKind read_descriptor{Operation::load, world}, write_descriptor{Operation::store, world};
    AccessKind write_metadata{Operation::store, world};
    AccessKind read_header{Operation::load, world}, read_payload{Operation::load, world};
    AccessKind copy_header{Operation::store, world}, copy_payload{Operation::store, world};
  };

  struct Lookup {
    AccessKind bucket, entry;
  };

  void examine(Effort& effort, uint32_t position) {
    Ring& input = *input_;
    const Packet& packet = input[position];
    if (input.starts_descriptor_line(position))
      effort.touch(kinds_.read_descriptor, input.descriptors(position), Pace::overlapped);
    effort.touch(kinds_.write_metadata, input.metadata(packet), Pace::overlapped);
    const uint32_t touched = std::min(treatment_.touched_lines, packet.lines);
    if (touched > 0) effort.touch(kinds_.read_header, input.header(packet), Pace::overlapped);
    if (touched > 1)
      effort.touch(kinds_.read_payload, input.payload(packet, touched), Pace::streamed);
    for (size_t index = 0; index < lookups_.size(); ++index)
      look_up(effort, treatment_.tables[index], lookups_[index]);
  }

  static void look_up(Effort& effort, const FlowTable& table, Lookup& kinds) {
    const uint32_t flow = table.first_flow + effort.random.below(table.flows);
    const uint32_t bucket = flow / FlowTable::kFlowsPerBucket,
                   entry = table.first_entry_line + flow * table.entry_lines;
    effort.touch(kinds.bucket, Run::at(*table.region, bucket, 1), Pace::overlapped);
    effort.touch(kinds.entry, Run::at(*table.region, entry, table.entry_lines), Pace::overlapped);
  }

  void pass_on(Effort& effort, const Packet& packet) {
    Ring& output = *output_;
    if (output.full()) return device_->count_drops(1);
    const uint32_t position = output.push(packet);
    if (output.starts_descriptor_line(position))
      effort.touch(kinds_.write_descriptor, output.descriptors(position), Pace::posted);
    if (!output.has_buffers()) return;
    effort.touch(kinds_.copy_header, output.header(output[position]), Pace::streamed);
    effort.touch(kinds_.copy_payload, output.payload(output[position], packet.lines),
                 Pace::streamed);
  }

  void finish(World& world, uint32_t burst, uint32_t first_passed, double end_cycles) {
    if (!output_)
      device_->complete(world, *input_, burst, end_cycles);
    else if (transmits_)
      device_->transmit(world, *output_, end_cycles);
    else
      for (uint32_t position = first_passed; position < output_->size(); ++position)
        (*output_)[position].ready_cycles = end_cycles;
    input_->pop(burst);
    world.work += burst;
  }

  std::shared_ptr<DeviceQueue> device_;
  std::shared_ptr<Ring> input_, output_;
  bool receives_, transmits_;
  uint32_t most_in_burst_;
  Treatment treatment_{};
  Kinds kinds_;
  std::vector<Lookup> lookups_;
};

}  // namespace waylab
