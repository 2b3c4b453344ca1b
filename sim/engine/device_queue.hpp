// One queue of a NIC or a disk: it writes what arrives into a ring, and reads what is sent.
#pragma once

#include "sim/engine/ring.hpp"
#include "traces/streams/traffic.hpp"

namespace waylab {

class DeviceQueue {
 public:
  // A device is two ports, so that headers and payload can have different DDIO masks. `reporters`
  // are the cores whose tenants count these packets as theirs. A device that `waits` holds back
  // while its ring is full, as a disk does; a NIC drops. Its driver frees no sent buffer until more
  // than `held_buffers` are in the send ring.
  DeviceQueue(const World& world, std::shared_ptr<Port> headers, std::shared_ptr<Port> payload,
              std::vector<std::shared_ptr<Port>> reporters, bool waits, uint32_t held_buffers)
      : headers_(std::move(headers)),
        payload_(std::move(payload)),
        reporters_(std::move(reporters)),
        waits_(waits),
        held_buffers_(held_buffers),
        next_arrival_cycles_(world.now_cycles),
        writes_(Operation::dma_write, world),
        reads_(Operation::dma_read, world) {
    for (const auto& port : reporters_) port->latencies.resize(LatencyBuckets::kCount);
  }

  // Packets that are already queued keep their size.
  void set_traffic(const World& world, std::shared_ptr<Traffic> traffic) {
    traffic_ = std::move(traffic);
    period_packets_ = traffic_->period_packets();
    const double period_cycles = traffic_->period_ns() * world.timing.cycles_per_ns;
    next_arrival_cycles_ = std::min(next_arrival_cycles_, counted_cycles(world) + period_cycles);
  }

  void await_next_packet(const World& world, double time_ns) {
    next_arrival_cycles_ = counted_cycles(world) + time_ns * world.timing.cycles_per_ns;
  }

  // When the device can next write a packet.
  double next_arrival_cycles() const { return std::max(next_arrival_cycles_, free_cycles_); }
  double period_packets() const { return period_packets_; }
  Port& port() const { return *headers_; }

  void delay(double cycles) {
    for (double* clock :
         {&next_arrival_cycles_, &received_until_cycles_, &free_cycles_, &sent_cycles_})
      *clock += cycles;
  }

  [[gnu::noinline, gnu::flatten]] void receive(World& world, Ring& ring, double until_cycles) {
    if (next_arrival_cycles() > until_cycles) return;
    received_until_cycles_ = until_cycles;
    const double cycles_per_ns = world.timing.cycles_per_ns;
    const uint32_t before = ring.size();
    while (next_arrival_cycles() <= until_cycles && !ring.full()) {
      if (const double oldest_cycles = free_cycles_ - kBufferNs * cycles_per_ns;
          next_arrival_cycles_ < oldest_cycles) {
        overflow(world, oldest_cycles);
        continue;
      }
      const Traffic::Arrival arrival = traffic_->next();
      const double at_cycles = next_arrival_cycles();
      const uint32_t position = ring.push({next_arrival_cycles_, at_cycles, {}, arrival.lines});
      if (!world.skipping) ring.prefetch_after(position);
      free_cycles_ = at_cycles + transfer(world, writes_, ring, position);
      next_arrival_cycles_ += arrival.gap_ns * cycles_per_ns;
    }
    count_arrivals(ring.size() - before, (before + ring.size() - 1.0) / 2 / ring.capacity());
    if (ring.full() && next_arrival_cycles_ <= until_cycles) overflow(world, until_cycles);
  }

  // When the send ring has room for so many more packets. Until then the core waits.
  double has_room_cycles(const Ring& ring, uint32_t packets) const {
    const uint32_t needed = ring.size() + packets;
    return needed > ring.capacity() ? ring[needed - ring.capacity() - 1].ready_cycles : 0;
  }

  uint32_t unsent_packets(const Ring& ring) const { return ring.size() - read_packets_; }

  // Gives the ring's packets from `first` on their turns on the wire.
  void transmit(const World& world, Ring& ring, uint32_t first, double at_cycles) {
    const Timing& timing = world.timing;
    for (uint32_t position = first; position < ring.size(); ++position) {
      Packet& packet = ring[position];
      sent_cycles_ = std::max(at_cycles, sent_cycles_) + sending_cycles(timing, packet);
      packet.ready_cycles = sent_cycles_ - kReadAheadNs * timing.cycles_per_ns;
      complete(world, packet, sent_cycles_);
    }
  }

  // Reads the packets whose turn has come, and frees the buffers that the driver does not hold.
  void send_due(World& world, Ring& ring, double until_cycles) {
    double wait_cycles = 0;
    for (; read_packets_ < ring.size() && ring[read_packets_].ready_cycles <= until_cycles;
         ++read_packets_)
      wait_cycles += transfer(world, reads_, ring, read_packets_) -
                     sending_cycles(world.timing, ring[read_packets_]);
    sent_cycles_ += std::max(wait_cycles, 0.0);
    for (; read_packets_ && ring.size() > held_buffers_; --read_packets_)
      ring.pool().give_back(ring.pop());
  }

  void complete(const World& world, const Packet& packet, double at_cycles) {
    const double latency_cycles = at_cycles - packet.arrival_cycles;
    const unsigned bucket = LatencyBuckets::of(latency_cycles / world.timing.cycles_per_ns);
    for (const auto& port : reporters_) {
      ++port->latencies[bucket];
      ++port->progress[kOperations];
      port->progress[kOperationCycles] += latency_cycles;
    }
  }

  void count_drops(double packets) {
    for (const auto& port : reporters_) port->progress[kDrops] += packets;
  }

 private:
  // A core that is ahead of the others has already counted arrivals beyond the present.
  double counted_cycles(const World& world) const {
    return std::max(world.now_cycles, received_until_cycles_);
  }

  struct Kinds {
    Kinds(Operation operation, const World& world)
        : descriptor(operation, world), header(operation, world), payload(operation, world) {}
    AccessKind descriptor, header, payload;
  };

  static constexpr double kBufferNs = 20'000;    // of arrivals that the device itself can hold
  static constexpr double kReadAheadNs = 4'000;  // by which it reads a packet before it has left
  static constexpr double kAveragingLines = 1 << 16;

  static double sending_cycles(const Timing& timing, const Packet& packet) {
    return (timing.send_packet_ns + packet.lines * timing.send_line_ns) * timing.cycles_per_ns;
  }

  // Returns the cycles for which overloaded memory holds the device up.
  double transfer(World& world, Kinds& kinds, Ring& ring, uint32_t position) {
    const Packet& packet = ring[position];
    if (world.skipping) return packet.lines * mean_wait_cycles_;
    const double wait_cycles = world.wait_for_memory(*headers_, [&] {
      kinds.header.perform(world, *headers_, ring.header(packet));
      if (packet.lines > 1)
        kinds.payload.perform(world, *payload_, ring.payload(packet, packet.lines));
      if (ring.starts_descriptor_line(position))
        kinds.descriptor.perform(world, *headers_, ring.descriptors(position));
    });
    mean_wait_cycles_ += (wait_cycles - packet.lines * mean_wait_cycles_) / kAveragingLines;
    return wait_cycles;
  }

  void count_arrivals(double packets, double ring_fill) {
    headers_->progress[kOffered] += packets;
    headers_->progress[kRingFill] += packets * ring_fill;
    for (const auto& port : reporters_) port->progress[kOffered] += packets;
  }

  // No packet finds room until `until_cycles`.
  void overflow(World& world, double until_cycles) {
    if (waits_) {
      next_arrival_cycles_ = until_cycles;
      return;
    }
    const double cycles_per_ns = world.timing.cycles_per_ns;
    double dropped = 0;
    if (const double gap_cycles = traffic_->fixed_gap_ns() * cycles_per_ns) {
      dropped = std::floor((until_cycles - next_arrival_cycles_) / gap_cycles) + 1;
      next_arrival_cycles_ += dropped * gap_cycles;
    }
    for (; next_arrival_cycles_ <= until_cycles; ++dropped, ++world.work)
      next_arrival_cycles_ += traffic_->next().gap_ns * cycles_per_ns;
    count_arrivals(dropped, 1);
    count_drops(dropped);
    headers_->progress[kDrops] += dropped;
  }

  std::shared_ptr<Port> headers_, payload_;
  std::vector<std::shared_ptr<Port>> reporters_;
  bool waits_;
  uint32_t held_buffers_, read_packets_ = 0;  // the second are at the head of the send ring
  std::shared_ptr<Traffic> traffic_;
  double period_packets_ = 1;
  double next_arrival_cycles_, sent_cycles_ = 0;
  double received_until_cycles_ = 0;
  double free_cycles_ = 0, mean_wait_cycles_ = 0;  // the second is for each line
  Kinds writes_, reads_;
};

}  // namespace waylab
