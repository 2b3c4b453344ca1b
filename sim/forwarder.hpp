// One receive queue of a NIC and the core that polls it and sends each packet back out.
#pragma once

#include "sim/access_kind.hpp"

namespace waylab {

// Where a queue's structures lie in its tenant's region, in lines.
struct QueueLayout {
  uint32_t descriptors;
  uint32_t receive_ring_line, transmit_ring_line;
  std::vector<uint32_t> buffer_lines;  // the first line of each, in the order of their reuse
  uint32_t headroom_lines;             // from a buffer's metadata to its packet
};

struct PacketLoad {
  double gap_ns;
  uint32_t packet_lines;
  uint32_t touched_lines;
  double work_cycles;
};

class Forwarder final : public Agent {
 public:
  Forwarder(const World& world, std::shared_ptr<Port> core, std::shared_ptr<Port> nic,
            std::shared_ptr<Region> region, QueueLayout layout, uint64_t key)
      : core_(std::move(core)),
        nic_(std::move(nic)),
        region_(std::move(region)),
        layout_(std::move(layout)),
        ring_(layout_.descriptors),
        pauses_(key),
        draws_(scramble(key)),
        kinds_(world) {
    core_->latencies.resize(LatencyBuckets::kCount);
  }

  // Packets that are already queued keep their size.
  void set_load(PacketLoad load) {
    load_ = load;
    next_arrival_cycles_ = std::min(next_arrival_cycles_, clock_cycles);
  }

  uint64_t run(World& world, double until_cycles) override {
    if (next_pause_cycles_ == 0) {  // its first step, which need not be at time 0
      next_arrival_cycles_ = clock_cycles;
      plan_pause(world.timing);
    }
    work_ = 0;
    poll(world, until_cycles);
    return work_;
  }

 private:
  static constexpr uint32_t kBurst = 32;
  static constexpr uint32_t kDescriptorsPerLine = 4;
  // A DPDK forwarder spends about 190 cycles on a packet, and prefetches within a burst.
  static constexpr double kPacketInstructions = 340, kBurstInstructions = 100;
  static constexpr double kLineInstructions = 8, kLoadsInFlight = 4;

  struct Packet {
    double arrival_cycles;
    uint32_t buffer_line;
    uint32_t lines;
  };

  struct Kinds {
    explicit Kinds(const World& world) : world(world) {}
    const World& world;
    AccessKind nic_writes_descriptor{Operation::dma_write, world};
    AccessKind nic_writes_header{Operation::dma_write, world};
    AccessKind nic_writes_payload{Operation::dma_write, world};
    AccessKind nic_reads_descriptor{Operation::dma_read, world};
    AccessKind nic_reads_header{Operation::dma_read, world};
    AccessKind nic_reads_payload{Operation::dma_read, world};
    AccessKind core_reads_descriptor{Operation::load, world};
    AccessKind core_writes_descriptor{Operation::store, world};
    AccessKind core_writes_metadata{Operation::store, world};
    AccessKind core_reads_header{Operation::load, world};
    AccessKind core_reads_payload{Operation::load, world};
  };

  void poll(World& world, double until_cycles) {
    const double started_cycles = clock_cycles;
    const double cycles_per_instruction = world.timing.cycles_per_instruction;
    const Stalls stalls =
        world.stalls(*core_, kLoadsInFlight, kLineInstructions * cycles_per_instruction);
    double stalled_cycles = 0;
    while (clock_cycles < until_cycles) {
      if (clock_cycles >= next_pause_cycles_) stalled_cycles += pause(world.timing);
      receive(world);
      if (!queued_) {
        clock_cycles = std::min(next_arrival_cycles_, until_cycles);
        continue;
      }
      const uint32_t burst = std::min(queued_, kBurst);
      stalled_cycles += process(world, stalls, burst);
      receive(world);  // the burst's descriptors were not free meanwhile
      transmit(world, burst);
    }
    // A polling core never idles: what it does not stall, it executes.
    const double cycles = clock_cycles - started_cycles;
    core_->progress[kCycles] += cycles;
    core_->progress[kStallCycles] += stalled_cycles;
    core_->progress[kInstructions] += (cycles - stalled_cycles) / cycles_per_instruction;
  }

  void plan_pause(const Timing& timing) {
    const double gap_ns = pauses_.exponential(timing.pause_gap_ns);
    next_pause_cycles_ = clock_cycles + gap_ns * timing.cycles_per_ns;
  }

  double pause(const Timing& timing) {
    const double cycles = pauses_.exponential(timing.pause_ns) * timing.cycles_per_ns;
    clock_cycles += cycles;
    plan_pause(timing);
    return cycles;
  }

  uint32_t slot(uint32_t position) const {
    const uint32_t index = oldest_ + position;
    return index < ring_.size() ? index : index - ring_.size();
  }

  void dma(World& world, AccessKind& kind, uint32_t first, uint32_t count) {
    work_ += kind.perform(world, *nic_, *region_, first, count, [](Source) {});
  }

  void receive(World& world) {
    const double gap_cycles = load_.gap_ns * world.timing.cycles_per_ns;
    for (; next_arrival_cycles_ <= clock_cycles; next_arrival_cycles_ += gap_cycles) {
      if (queued_ == ring_.size()) return drop_arrivals(gap_cycles);
      const uint32_t index = slot(queued_++);
      const uint32_t buffer_line = layout_.buffer_lines[next_buffer_];
      if (++next_buffer_ == layout_.buffer_lines.size()) next_buffer_ = 0;
      ring_[index] = {next_arrival_cycles_, buffer_line, load_.packet_lines};
      const uint32_t header = buffer_line + layout_.headroom_lines;
      dma(world, kinds_.nic_writes_header, header, 1);
      dma(world, kinds_.nic_writes_payload, header + 1, load_.packet_lines - 1);
      if (index % kDescriptorsPerLine == 0)
        dma(world, kinds_.nic_writes_descriptor,
            layout_.receive_ring_line + index / kDescriptorsPerLine, 1);
      ++core_->progress[kOffered];
      ++work_;
    }
  }

  void drop_arrivals(double gap_cycles) {
    const double dropped = std::floor((clock_cycles - next_arrival_cycles_) / gap_cycles) + 1;
    next_arrival_cycles_ += dropped * gap_cycles;
    core_->progress[kOffered] += dropped;
    core_->progress[kDrops] += dropped;
  }

  // Advances the clock over a burst, and returns the cycles stalled.
  double process(World& world, const Stalls& stalls, uint32_t burst) {
    double stalled = 0, miss_stalled = 0;
    uint32_t lines = 0;
    const auto touch = [&](AccessKind& kind, uint32_t first, uint32_t count, Pace pace) {
      lines += count;
      work_ +=
          kind.perform_or_draw(world, *core_, *region_, first, count, draws_, [&](Source source) {
            const double cycles = stalls[Stalls::index(pace, source)];
            stalled += cycles;
            miss_stalled += source > Source::peer_l2 ? cycles : 0;
          });
    };
    for (uint32_t position = 0; position < burst; ++position) {
      const uint32_t index = slot(position);
      const Packet& packet = ring_[index];
      if (index % kDescriptorsPerLine == 0) {
        const uint32_t line = index / kDescriptorsPerLine;
        touch(kinds_.core_reads_descriptor, layout_.receive_ring_line + line, 1, Pace::overlapped);
        touch(kinds_.core_writes_descriptor, layout_.transmit_ring_line + line, 1, Pace::posted);
      }
      touch(kinds_.core_writes_metadata, packet.buffer_line, 1, Pace::overlapped);
      const uint32_t header = packet.buffer_line + layout_.headroom_lines;
      const uint32_t touched = std::min(load_.touched_lines, packet.lines);
      if (touched > 0) touch(kinds_.core_reads_header, header, 1, Pace::overlapped);
      if (touched > 1) touch(kinds_.core_reads_payload, header + 1, touched - 1, Pace::streamed);
    }
    const double instructions =
        kBurstInstructions + burst * kPacketInstructions + lines * kLineInstructions;
    clock_cycles +=
        instructions * world.timing.cycles_per_instruction + burst * load_.work_cycles + stalled;
    core_->progress[kAccesses] += lines;
    core_->progress[kMissStallCycles] += miss_stalled;
    return stalled;
  }

  void transmit(World& world, uint32_t burst) {
    for (uint32_t position = 0; position < burst; ++position) {
      const uint32_t index = slot(position);
      const Packet& packet = ring_[index];
      if (index % kDescriptorsPerLine == 0)
        dma(world, kinds_.nic_reads_descriptor,
            layout_.transmit_ring_line + index / kDescriptorsPerLine, 1);
      const uint32_t header = packet.buffer_line + layout_.headroom_lines;
      dma(world, kinds_.nic_reads_header, header, 1);
      dma(world, kinds_.nic_reads_payload, header + 1, packet.lines - 1);
      const double latency_cycles = clock_cycles - packet.arrival_cycles;
      core_->progress[kOperationCycles] += latency_cycles;
      ++core_->latencies[LatencyBuckets::of(latency_cycles / world.timing.cycles_per_ns)];
    }
    core_->progress[kOperations] += burst;
    oldest_ = slot(burst);
    queued_ -= burst;
  }

  std::shared_ptr<Port> core_, nic_;
  std::shared_ptr<Region> region_;
  QueueLayout layout_;
  PacketLoad load_{};
  std::vector<Packet> ring_;
  uint32_t oldest_ = 0, queued_ = 0, next_buffer_ = 0;
  double next_arrival_cycles_ = 0, next_pause_cycles_ = 0;
  Random pauses_, draws_;
  Kinds kinds_;
  uint64_t work_ = 0;
};

}  // namespace waylab
