// What one core does with the packets of one ring: touch them, look them up, and pass them on.
#pragma once

#include <optional>

#include "sim/engine/core_access.hpp"
#include "sim/engine/device_queue.hpp"

namespace waylab {

// A hash table of per-flow state: buckets, and then an entry for each flow.
struct FlowTable {
  static constexpr uint32_t kFlowsPerBucket = 8;

  std::shared_ptr<Region> region;
  uint32_t first_flow, flows;  // those that reach this queue
  uint32_t first_entry_line, entry_lines;
  bool writes;
  double work_cycles;
  // If it is not 0, the table is a cache of so many of the flows, and spares them the next table.
  uint32_t cached_flows;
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
  Stalling stalling{stalls, random.next()};
  double work_cycles = 0;
  uint32_t lines = 0;

  // `kSkipping` lets the compiler leave out finding the lines, where only their number matters.
  template <bool kSkipping>
  void touch(CoreAccessKind& kind, const Run& run) {
    lines += run.count;
    kSkipping ? kind.touch_in_skipped_time(run.count) : kind.touch(world, core, run, stalling);
  }

  template <class... Kinds>
  void draw_rest(Kinds&... kinds) {
    (kinds.draw_rest(world, stalling), ...);
  }
};

class Stage {
 public:
  // A DPDK forwarder spends about 190 cycles on a packet.
  static constexpr double kPacketInstructions = 340, kBurstInstructions = 100;
  static constexpr double kLineInstructions = 8;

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
          {{Operation::load, Pace::overlapped, world},
           {table.writes ? Operation::store : Operation::load, Pace::overlapped, world}});
  }

  double next_ready_cycles() const {
    const double packet_cycles =
        std::min(input_->next_ready_cycles(), receives_ ? device_->next_arrival_cycles() : kNever);
    return std::max(packet_cycles,
                    transmits_ ? device_->has_room_cycles(*output_, most_in_burst_) : 0);
  }

  const DeviceQueue& device() const { return *device_; }

  uint32_t backlog() const {
    return input_->size() + (transmits_ ? device_->unsent_packets(*output_) : 0);
  }

  void send_due(World& world, double until_cycles) {
    if (transmits_) device_->send_due(world, *output_, until_cycles);
  }

  bool is_nearly_full() const { return input_->size() + 2 * most_in_burst_ >= input_->capacity(); }
  uint32_t most_in_burst() const { return most_in_burst_; }

  // Takes time out: what was due in it is due as much later.
  void delay(double cycles) {
    input_->delay(cycles);
    if (transmits_) output_->delay(cycles);
    if (receives_) device_->delay(cycles);
  }

  // The output is null if packets end here.
  std::array<Ring*, 2> rings() const { return {input_.get(), output_.get()}; }

  // Handles one burst from `start_cycles` on, and returns when it ends.
  [[gnu::flatten]] double serve(Effort& effort, double start_cycles, double core_work_cycles) {
    World& world = effort.world;
    Ring& input = *input_;
    if (receives_) device_->receive(world, input, start_cycles);
    send_due(world, start_cycles);
    const uint32_t first_passed = output_ ? output_->size() : 0;
    const uint32_t burst =
        world.skipping ? handle<true>(effort, start_cycles) : handle<false>(effort, start_cycles);
    const double instructions =
        kBurstInstructions + burst * kPacketInstructions + effort.lines * kLineInstructions;
    const double work_cycles =
        burst * (treatment_.work_cycles + core_work_cycles) + effort.work_cycles;
    const double end_cycles = start_cycles +
                              instructions * world.cycles_per_instruction(effort.core) +
                              work_cycles * effort.core.issue_slowdown + effort.stalling.cycles.all;
    if (receives_) device_->receive(world, input, end_cycles);  // its descriptors are not free yet
    finish(world, burst, first_passed, end_cycles);
    return end_cycles;
  }

 private:
  struct Kinds {
    const World& world;
    CoreAccessKind read_descriptor{Operation::load, Pace::overlapped, world};
    CoreAccessKind write_metadata{Operation::store, Pace::overlapped, world};
    CoreAccessKind read_header{Operation::load, Pace::overlapped, world};
    CoreAccessKind read_payload{Operation::load, Pace::streamed, world};
    CoreAccessKind write_descriptor{Operation::store, Pace::posted, world};
    CoreAccessKind copy_header{Operation::store, Pace::streamed, world};
    CoreAccessKind copy_payload{Operation::store, Pace::streamed, world};
  };

  struct Lookup {
    CoreAccessKind bucket, entry;
  };

  // Returns how many packets were ready.
  template <bool kSkipping>
  uint32_t handle(Effort& effort, double start_cycles) {
    const Ring& input = *input_;
    const uint32_t most = std::min(input.size(), most_in_burst_);
    uint32_t burst = 0;
    for (; burst < most && input[burst].ready_cycles <= start_cycles; ++burst) {
      examine<kSkipping>(effort, burst);
      if (output_) pass_on<kSkipping>(effort, input[burst]);
    }
    effort.draw_rest(kinds_.read_descriptor, kinds_.write_metadata, kinds_.read_header,
                     kinds_.read_payload, kinds_.write_descriptor, kinds_.copy_header,
                     kinds_.copy_payload);
    for (Lookup& lookup : lookups_) effort.draw_rest(lookup.bucket, lookup.entry);
    return burst;
  }

  template <bool kSkipping>
  void examine(Effort& effort, uint32_t position) {
    Ring& input = *input_;
    const Packet& packet = input[position];
    if (input.starts_descriptor_line(position))
      effort.touch<kSkipping>(kinds_.read_descriptor, input.descriptors(position));
    effort.touch<kSkipping>(kinds_.write_metadata, input.metadata(packet));
    const uint32_t touched = std::min(treatment_.touched_lines, packet.lines);
    if (touched > 0) effort.touch<kSkipping>(kinds_.read_header, input.header(packet));
    if (touched > 1) effort.touch<kSkipping>(kinds_.read_payload, input.payload(packet, touched));
    for (size_t index = 0; index < lookups_.size(); ++index)
      index += look_up<kSkipping>(effort, treatment_.tables[index], lookups_[index]);
  }

  // Returns whether the table is a cache that had the flow. A miss there reads only a hash.
  template <bool kSkipping>
  static bool look_up(Effort& effort, const FlowTable& table, Lookup& kinds) {
    const uint32_t drawn = effort.random.below(table.flows);
    const bool is_found = !table.cached_flows || drawn < table.cached_flows;
    const uint32_t flow = table.first_flow + (is_found ? drawn : drawn % table.cached_flows);
    const uint32_t bucket = flow / FlowTable::kFlowsPerBucket,
                   entry = table.first_entry_line + flow * table.entry_lines;
    if (!table.cached_flows)
      effort.touch<kSkipping>(kinds.bucket, Run::at(*table.region, bucket, 1));
    effort.touch<kSkipping>(kinds.entry,
                            Run::at(*table.region, entry, is_found ? table.entry_lines : 1));
    effort.work_cycles += table.work_cycles;
    return table.cached_flows && is_found;
  }

  template <bool kSkipping>
  void pass_on(Effort& effort, const Packet& packet) {
    Ring& output = *output_;
    if (output.full()) return device_->count_drops(1);
    const uint32_t position = output.push(packet);
    if (output.starts_descriptor_line(position))
      effort.touch<kSkipping>(kinds_.write_descriptor, output.descriptors(position));
    if (!output.copies()) return;
    effort.touch<kSkipping>(kinds_.copy_header, output.header(output[position]));
    effort.touch<kSkipping>(kinds_.copy_payload, output.payload(output[position], packet.lines));
  }

  void finish(World& world, uint32_t burst, uint32_t first_passed, double end_cycles) {
    world.work += burst;
    if (!output_) {
      for (; burst; --burst, input_->pop_in_place())
        device_->complete(world, (*input_)[0], end_cycles);
      return;
    }
    // A driver posts new buffers for a whole burst before it is done with any of the old ones.
    const uint32_t carried = output_->copies() ? 0 : output_->size() - first_passed;
    done_.clear();
    for (uint32_t index = 0; index < burst; ++index)
      if (const Buffer buffer = input_->pop(); index >= carried) done_.push_back(buffer);
    for (const Buffer& buffer : done_) input_->pool().give_back(buffer);
    if (transmits_) {
      device_->transmit(world, *output_, first_passed, end_cycles);
      return send_due(world, end_cycles);
    }
    for (uint32_t position = first_passed; position < output_->size(); ++position)
      (*output_)[position].ready_cycles = end_cycles;
  }

  std::shared_ptr<DeviceQueue> device_;
  std::shared_ptr<Ring> input_, output_;
  bool receives_, transmits_;
  uint32_t most_in_burst_;
  Treatment treatment_{};
  Kinds kinds_;
  std::vector<Lookup> lookups_;
  std::vector<Buffer> done_;
};

}  // namespace waylab
