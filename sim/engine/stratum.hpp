// Blocks of skipped time that are alike, of which those that were run stand in for the others.
#pragma once

#include <limits>

#include "sim/engine/agent.hpp"

namespace waylab {

class Stratum {
 public:
  using Ports = std::vector<Port*>;

  // Whether enough were run. The end of a block cuts a period of the traffic at a chance point, so
  // the periods must outweigh those cuts.
  bool is_known(double period_packets) const {
    return run_ >= kLeastRun + std::sqrt(skipped_) / 2 &&
           fewest_packets_ >= std::max(kLeastPackets, 100 * period_packets * std::sqrt(run_));
  }

  double mean_cycles() const { return cycles_ / run_; }

  // Around a block that is run.
  void begin(const Ports& ports) {
    settle(ports);
    each_count(ports, [](double& sum, double& count) { sum -= count; });
  }

  void end(const Ports& ports, double cycles) {
    each_count(ports, [](double& sum, double& count) { sum += count; });
    cycles_ += cycles;
    ++run_;
    fewest_packets_ = std::numeric_limits<double>::infinity();
    for (size_t index = 0; index < ports.size(); ++index)
      if (!ports[index]->latencies.empty())
        fewest_packets_ = std::min(fewest_packets_, sums_[index][kOperations]);
  }

  void skip_block() {
    ++skipped_;
    ++unsettled_;
  }

  // Gives the ports the mean counts for the blocks that were skipped since the last call.
  void settle(const Ports& ports) {
    if (!unsettled_) return;
    const double share = std::exchange(unsettled_, 0) / run_;
    each_count(ports, [=](double& sum, double& count) { count += share * std::max(sum, 0.0); });
  }

 private:
  static constexpr double kLeastRun = 32, kLeastPackets = 20'000;

  template <class Visit>
  void each_count(const Ports& ports, Visit visit) {
    sums_.resize(ports.size());
    for (size_t index = 0; index < ports.size(); ++index) {
      Port& port = *ports[index];
      sums_[index].resize(kProgressCounters + port.latencies.size());
      double* sum = sums_[index].data();
      for (double& count : port.progress) visit(*sum++, count);
      for (double& count : port.latencies) visit(*sum++, count);
    }
  }

  std::vector<std::vector<double>> sums_;  // by port: its progress, and then its latencies
  double cycles_ = 0, run_ = 0, skipped_ = 0, unsettled_ = 0, fewest_packets_ = 0;
};

}  // namespace waylab
