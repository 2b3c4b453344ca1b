// Memory's latency under load.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "models/kernel/line.hpp"

namespace waylab {

using LatencyCurve = std::vector<std::pair<double, double>>;  // bytes per ns, latency in ns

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

}  // namespace waylab
