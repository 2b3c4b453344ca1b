// How long things take: memory under load, and what a core waits for each kind of access.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "traces/streams/stream.hpp"

namespace waylab {

using LatencyCurve = std::vector<std::pair<double, double>>;  // bytes per ns, latency in ns

struct Timing {
  double cycles_per_ns;
  double cycles_per_instruction;
  double l2_cycles, llc_cycles, peer_l2_cycles, hidden_cycles;
  double other_socket_ns;
  double reads_in_flight, prefetches_in_flight;
  LatencyCurve loaded_latency;
  double pause_gap_ns, pause_ns;        // the means of two exponential distributions
  double send_packet_ns, send_line_ns;  // what one NIC queue takes to read what it sends
  unsigned domains_per_memory;
};

// One socket's memory. By Little's law, traffic times latency is the bytes in flight; the latency
// is that of the curve's point with as many. Reading the curve by traffic instead oscillates near
// the peak, where it is almost vertical.
class Memory {
 public:
  explicit Memory(LatencyCurve curve)
      : curve_(std::move(curve)), latency_ns_(curve_.at(0).second), mean_latency_ns_(latency_ns_) {}

  double latency_ns() const { return latency_ns_; }

  // Returns how long a device's queue is held up by moving so many lines. Below the peak it hides
  // all of the latency. Above it, it shares the memory with cores by their lines in flight, and
  // waits behind other devices' blocks, which come too suddenly for the latency to follow.
  double carry_for_device(double lines) {
    if (!lines) return 0;
    device_backlog_ns_ += lines * kLineBytes / usable_bytes_per_ns();
    return lines * std::max(latency_ns_ - curve_.back().second, 0.0) / kDeviceLinesInFlight +
           std::max(device_backlog_ns_ - kFreeDeviceBacklogNs, 0.0);
  }

  // A step that was cut short says less about the traffic.
  void carry(double bytes_per_ns, double elapsed_ns, double step_ns) {
    const double rate = std::max(bytes_per_ns + imported_bytes_per_ns, 0.0);
    const double excess = rate / usable_bytes_per_ns() - 1;
    device_backlog_ns_ = std::max(device_backlog_ns_ - elapsed_ns, 0.0);
    backlog_ns_ = std::clamp(backlog_ns_ + excess * elapsed_ns, 0.0, kBacklogNs);
    const double in_flight = rate * latency_ns_ * (1 + backlog_ns_ / kBacklogNs);
    bytes_in_flight_ += (in_flight - bytes_in_flight_) * kSmoothing * elapsed_ns / step_ns;
    latency_ns_ = latency_with(bytes_in_flight_);
    mean_latency_ns_ += (latency_ns_ - mean_latency_ns_) * elapsed_ns / kAveragingNs;
  }

  // For skipped time, which one step's latency would misrepresent.
  void hold_mean_latency() { latency_ns_ = mean_latency_ns_; }

  // What other sockets' cores ask of it, less what its own cores ask of other sockets.
  double imported_bytes_per_ns = 0;

 private:
  static constexpr double kSmoothing = 0.25;
  static constexpr double kAveragingNs = 2e6;
  // Uneven traffic would settle a little above the peak, so what exceeds it is paid back: a backlog
  // of kBacklogNs doubles the bytes in flight. The margin covers what a run ends up owing.
  static constexpr double kBacklogNs = 1e6, kUsableShare = 0.998;
  static constexpr double kDeviceLinesInFlight = 64;   // about the credits of a PCIe root port
  static constexpr double kFreeDeviceBacklogNs = 1e5;  // more than a step, in which order is lost
  static constexpr double kWorstOverload = 100;  // traffic from another socket does not slow down

  double usable_bytes_per_ns() const { return curve_.back().first * kUsableShare; }

  double latency_with(double in_flight) const {
    auto [rate, latency] = std::pair{0.0, curve_.front().second};
    for (const auto& [next_rate, next_latency] : curve_) {
      if (in_flight < next_rate * next_latency) {  // solve rate x latency = in_flight on this line
        const double slope = (next_latency - latency) / (next_rate - rate);
        const double intercept = latency - slope * rate;
        return (intercept + std::sqrt(intercept * intercept + 4 * slope * in_flight)) / 2;
      }
      rate = next_rate;
      latency = next_latency;
    }
    return std::min(in_flight / rate, latency * kWorstOverload);
  }

  LatencyCurve curve_;
  double latency_ns_, mean_latency_ns_;
  double bytes_in_flight_ = 0, backlog_ns_ = 0, device_backlog_ns_ = 0;
};

// Cycles that a core stalls for one access, by its pace and where its line was.
class Stalls {
 public:
  struct Cycles {
    double all, on_miss;  // the second is 0 unless the LLC missed
  };

  // MBA lets one request through every `mba_delay_ns`, so a lone one waits half of that.
  // `work_cycles` is what the core does between accesses anyway.
  Stalls(const Timing& timing, double memory_ns, double mba_delay_ns, double loads_in_flight,
         double work_cycles) {
    const double gate_cycles = mba_delay_ns * timing.cycles_per_ns;
    const std::pair<Source, double> latencies[] = {
        {Source::l2, timing.l2_cycles},
        {Source::llc, timing.llc_cycles},
        {Source::peer_l2, timing.peer_l2_cycles},
        {Source::other_socket, timing.other_socket_ns * timing.cycles_per_ns},
        {Source::memory, memory_ns * timing.cycles_per_ns + gate_cycles / 2}};
    for (const auto& [source, latency] : latencies) {
      const double gap_cycles = source == Source::memory ? gate_cycles : 0;
      const auto stall_with = [&, latency = latency](double in_flight) {
        return std::max(std::max(latency / in_flight, gap_cycles) - work_cycles, 0.0);
      };
      // The L2's prefetcher has a deeper queue than L1, which only a long way off makes use of.
      const double deepest =
          source > Source::peer_l2 ? timing.prefetches_in_flight : timing.reads_in_flight;
      const double in_flight = std::max(timing.reads_in_flight, std::min(loads_in_flight, deepest));
      const double exposed = (latency - timing.hidden_cycles) / loads_in_flight;
      set(Pace::overlapped, source, std::max(exposed, stall_with(in_flight)));
      set(Pace::dependent, source, std::max(latency, stall_with(timing.reads_in_flight)));
      set(Pace::streamed, source, stall_with(deepest));
      if (source == Source::memory) set(Pace::posted, source, stall_with(deepest));
    }
  }

  const Cycles& of(Pace pace, Source source) const {
    return cycles_[unsigned(source)][unsigned(pace)];
  }

 private:
  void set(Pace pace, Source source, double cycles) {
    cycles_[unsigned(source)][unsigned(pace)] = {cycles, source > Source::peer_l2 ? cycles : 0};
  }

  std::array<std::array<Cycles, kPaces>, kSources> cycles_{};
};

}  // namespace waylab
