// The orders in which generated workloads visit their lines.
#pragma once

#include "traces/streams/generator.hpp"
#include "traces/streams/stable_shuffle.hpp"

namespace waylab {

class Uniform {
 public:
  static constexpr Pace kPace = Pace::overlapped;

  explicit Uniform(const GeneratorSettings& settings)
      : kept_(settings.footprint->kept()), lines_(settings.footprint->lines()) {}

  double l1_miss_share() const { return 1 - double(kL1Lines) / lines_; }
  uint32_t next(Random& random) { return random.below(kept_); }

 private:
  uint32_t kept_, lines_;
};

// Front to back, again and again. A cycle longer than an LRU cache always misses it.
template <Pace kWalkPace>
class Walk {
 public:
  static constexpr Pace kPace = kWalkPace;

  explicit Walk(const GeneratorSettings& settings) : kept_(settings.footprint->kept()) {
    settings.bookmark->positions.resize(1, kept_ * settings.start_fraction);
    position_ = settings.bookmark->positions.data();
  }

  double l1_miss_share() const { return 1; }

  uint32_t next(Random&) {
    if (*position_ >= kept_) *position_ = 0;
    return (*position_)++;
  }

 private:
  uint32_t kept_;
  uint64_t* position_;
};

// One shuffled cycle through every node.
class Chase {
 public:
  static constexpr Pace kPace = Pace::dependent;

  Chase(const GeneratorSettings& settings, uint32_t nodes_per_line)
      : lines_(settings.footprint->kept()),
        nodes_(std::min<uint64_t>(uint64_t{lines_} * nodes_per_line, UINT32_MAX)),
        order_(nodes_, settings.layout_key),
        l1_miss_share_(1 - (1 - 1.0 / nodes_per_line) * kL1Lines / settings.footprint->lines()) {
    settings.bookmark->positions.resize(1, nodes_ * settings.start_fraction);
    position_ = settings.bookmark->positions.data();
  }

  double l1_miss_share() const { return l1_miss_share_; }

  uint32_t next(Random&) {
    if (*position_ >= nodes_) *position_ = 0;
    const uint32_t node = order_((*position_)++);
    return node < lines_ ? node : node % lines_;
  }

 private:
  uint32_t lines_, nodes_;
  Permutation order_;
  double l1_miss_share_;
  uint64_t* position_;
};

// The line of rank r is chosen in proportion to r^-exponent; ranks are scattered over the buffer.
// A kept line stands for a run of neighbouring ranks, so sampling keeps the distribution's shape
// whichever lines it happens to keep.
class Zipf {
 public:
  static constexpr Pace kPace = Pace::overlapped;

  Zipf(const GeneratorSettings& settings, double exponent)
      : order_(settings.footprint->kept(), settings.layout_key, base_bits_of(settings)),
        kept_share_(1 / settings.footprint->weight()) {
    if (settings.footprint->fits_l1()) return;
    make_bands(settings.footprint->lines(), exponent);
    const double residence = l1_residence_accesses();
    for (const Band& band : bands_) {
      l1_miss_share_ += band.ranks * band.chance * std::exp(-band.chance * residence);
      cumulative_.push_back(l1_miss_share_);
    }
    for (size_t part = 0; part < guide_.size(); ++part)
      guide_[part] = std::lower_bound(cumulative_.begin(), cumulative_.end(),
                                      l1_miss_share_ * part / guide_.size()) -
                     cumulative_.begin();
  }

  double l1_miss_share() const { return l1_miss_share_; }

  uint32_t next(Random& random) {
    const double fraction = random.fraction();
    size_t index = guide_[fraction * guide_.size()];
    while (cumulative_[index] < fraction * l1_miss_share_) ++index;
    return order_((bands_[index].first + random.below(bands_[index].ranks)) * kept_share_);
  }

 private:
  struct Band {  // ranks within 3 % of each other count as equally likely
    uint32_t first, ranks;
    double chance;
  };

  static unsigned base_bits_of(const GeneratorSettings& settings) {
    unsigned& bits = settings.layout->shuffle_bits;
    return bits = StableShuffle::base_bits_for(settings.footprint->kept(), bits);
  }

  void make_bands(uint32_t lines, double exponent) {
    double total = 0;
    for (uint32_t first = 0, ranks; first < lines; first += ranks) {
      ranks = std::min(first / 32 + 1, lines - first);
      bands_.push_back({first, ranks, std::pow(first + (ranks + 1) / 2.0, -exponent)});
      total += ranks * bands_.back().chance;
    }
    for (Band& band : bands_) band.chance /= total;
  }

  // Che's approximation: an LRU cache holds the lines of the last so many accesses.
  double l1_residence_accesses() const {
    double low = kL1Lines, high = 1e15;
    while (high > low * 1.001) {
      const double middle = std::sqrt(low * high);
      double held = 0;
      for (const Band& band : bands_) held -= band.ranks * std::expm1(-band.chance * middle);
      (held < kL1Lines ? low : high) = middle;
    }
    return low;
  }

  StableShuffle order_;
  double kept_share_;
  double l1_miss_share_ = 0;
  std::vector<Band> bands_;
  std::vector<double> cumulative_;
  std::array<uint16_t, 1024> guide_{};  // where to start searching `cumulative_`
};

}  // namespace waylab
