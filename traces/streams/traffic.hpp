// When a queue's packets arrive, and how large they are.
#pragma once

#include <numeric>
#include <stdexcept>
#include <vector>

#include "models/kernel/random.hpp"

namespace waylab {

class Traffic {
 public:
  struct Shape {
    bool recorded;        // go through the packets in order, instead of drawing from them
    bool poisson;         // gaps are exponential, with the given means
    uint32_t burst;       // this many come together, and then there is a pause
    double burst_spread;  // the gap within a burst, as a share of the mean gap
    double first_ns;      // when a recording's first packet comes, since its queues take turns
  };

  // Packet i has `lines[i]` lines, and the next follows it after `gaps_ns[i]` on average.
  Traffic(std::vector<double> gaps_ns, std::vector<uint32_t> lines, Shape shape, uint64_t key)
      : gaps_ns_(std::move(gaps_ns)), lines_(std::move(lines)), shape_(shape), random_(key) {
    if (lines_.empty() || lines_.size() != gaps_ns_.size())
      throw std::invalid_argument("each packet needs a size and a gap");
  }

  struct Arrival {
    uint32_t lines;
    double gap_ns;  // until the next
  };

  Arrival next() {
    const size_t index = next_index();
    double gap_ns = shape_.poisson ? random_.exponential(gaps_ns_[index]) : gaps_ns_[index];
    if (shape_.burst > 1) {
      pause_ns_ += gap_ns * (1 - shape_.burst_spread);
      gap_ns *= shape_.burst_spread;
      if (++in_burst_ == shape_.burst) {
        gap_ns += pause_ns_;
        pause_ns_ = in_burst_ = 0;
      }
    }
    return {lines_[index], gap_ns};
  }

  // The gap, if it is always the same; otherwise 0.
  double fixed_gap_ns() const {
    return lines_.size() == 1 && !shape_.poisson && shape_.burst <= 1 ? gaps_ns_[0] : 0;
  }

  // Goes on where `earlier` stopped, so that a change does not replay the same arrivals.
  void resume(const Traffic& earlier) {
    random_ = earlier.random_;
    sent_ = earlier.sent_;
    if (earlier.in_burst_ >= shape_.burst) return;
    in_burst_ = earlier.in_burst_;
    pause_ns_ = in_burst_ * mean_of(gaps_ns_) * (1 - shape_.burst_spread);
  }

  bool is_recorded() const { return shape_.recorded; }
  uint64_t sent() const { return sent_; }
  void set_sent(uint64_t packets) { sent_ = packets; }

  // When a recording's next packet comes, from the recording's start.
  double next_at_ns() const {
    const double passes_ns = sent_ / lines_.size() * period_ns();
    const auto end = gaps_ns_.begin() + sent_ % lines_.size();
    return std::accumulate(gaps_ns_.begin(), end, shape_.first_ns + passes_ns);
  }

  // A period is one burst, one pass of a recording, or else one packet.
  double period_packets() const { return shape_.recorded ? lines_.size() : shape_.burst; }
  double period_ns() const { return period_packets() * mean_of(gaps_ns_); }
  double period_lines() const { return period_packets() * mean_of(lines_); }

 private:
  template <class Values>
  static double mean_of(const Values& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  }

  size_t next_index() {
    if (shape_.recorded) return sent_++ % lines_.size();
    return lines_.size() == 1 ? 0 : random_.below(lines_.size());
  }

  std::vector<double> gaps_ns_;
  std::vector<uint32_t> lines_;
  Shape shape_;
  Random random_;
  uint64_t sent_ = 0;
  uint32_t in_burst_ = 0;
  double pause_ns_ = 0;
};

}  // namespace waylab
