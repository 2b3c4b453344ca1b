// What generated workloads share: the lines they roam over, and L1's share of their accesses.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

#include "models/kernel/random.hpp"
#include "models/kernel/simd.hpp"
#include "traces/streams/stream.hpp"

namespace waylab {

// The lines at every `stride_bytes` of a buffer, of which a sampled run keeps some.
class Footprint {
 public:
  Footprint(const Pages& pages, uint64_t size_bytes, uint64_t stride_bytes, bool sampled)
      : step_bytes_(std::max<uint64_t>(stride_bytes, kLineBytes)),
        lines_((size_bytes + step_bytes_ - 1) / step_bytes_),
        accesses_per_line_(double(step_bytes_) / stride_bytes),
        fits_l1_(would_fit_l1(size_bytes, stride_bytes)) {
    if (sampled && !fits_l1()) keep_wanted(pages);
  }

  uint32_t lines() const { return lines_; }
  uint32_t kept() const { return kept_.empty() ? lines_ : kept_.size(); }
  uint32_t operator[](uint32_t index) const { return kept_.empty() ? line(index) : kept_[index]; }
  double weight() const { return double(lines_) / kept(); }
  double accesses_per_line() const { return accesses_per_line_; }

  bool fits_l1() const { return fits_l1_; }

  // A stride that is a multiple of several lines reaches only some of L1's sets.
  static bool would_fit_l1(uint64_t size_bytes, uint64_t stride_bytes) {
    const uint64_t step_bytes = std::max<uint64_t>(stride_bytes, kLineBytes);
    const uint64_t alignment_lines = std::gcd(step_bytes, kL1Sets * kLineBytes) / kLineBytes;
    return size_bytes <= step_bytes * (kL1Lines / std::max<uint64_t>(alignment_lines, 1));
  }

 private:
  uint32_t line(uint32_t index) const { return index * step_bytes_ >> kLineShift; }

  void keep_wanted(const Pages& pages) {
    if (step_bytes_ > kLineBytes) {
      for (uint32_t index = 0; index < lines_; ++index)
        if (pages.wants(line(index))) kept_.push_back(line(index));
      return;
    }
    for (uint32_t first = 0; first < lines_; first += kLinesPerPage)
      for (uint64_t bits = pages.wanted_lines(first / kLinesPerPage); bits; bits &= bits - 1)
        if (first + lowest_bit(bits) < lines_) kept_.push_back(first + lowest_bit(bits));
  }

  uint64_t step_bytes_;
  uint32_t lines_;
  double accesses_per_line_;
  bool fits_l1_;
  std::vector<uint32_t> kept_;  // empty if all are
};

struct GeneratorSettings {
  std::shared_ptr<Footprint> footprint;
  uint64_t layout_key;  // the same for all of a tenant's cores
  std::shared_ptr<Bookmark> bookmark;
  double start_fraction;  // how far into a cyclic pattern this core begins
  double write_share;
  double instructions_per_access;
  double first_tlb_misses, page_walks;  // for each access
  std::shared_ptr<Bookmark> layout;     // of the buffer, for all cores and at any size
};

// A Pattern says which kept line comes next, its pace, and what share of its accesses miss L1.
template <class Pattern>
class Generator final : public Stream {
 public:
  template <class... Arguments>
  explicit Generator(const GeneratorSettings& settings, Arguments... arguments)
      : settings_(settings), pattern_(settings, arguments...) {
    const float accesses = accesses_per_entry() * settings.footprint->weight();
    const float instructions = accesses * settings.instructions_per_access;
    const Operation operation = settings.footprint->fits_l1() ? Operation::none : Operation::load;
    batch_.fill({0, instructions, accesses, operation, Pattern::kPace, {}});
  }

  Batch next() override {
    const Footprint& footprint = *settings_.footprint;
    const bool quiet = footprint.fits_l1();
    const double per_miss = accesses_per_entry();
    if (!quiet) draw_lines();
    const bool has_walks = !quiet && settings_.page_walks > 0;
    if (has_walks) mark_walks(std::min(settings_.page_walks * per_miss, 1.0));
    const double refills = Pattern::kPace == Pace::dependent ? settings_.first_tlb_misses : 0;
    return {batch_.data(),
            batch_.size(),
            footprint.weight(),
            per_miss * settings_.instructions_per_access,
            {0, refills / settings_.instructions_per_access},
            has_walks};
  }

 private:
  static constexpr double kQuietAccesses = 256;  // L1 hits that one entry accounts for

  double accesses_per_entry() const {
    const Footprint& footprint = *settings_.footprint;
    return footprint.fits_l1() ? kQuietAccesses
                               : footprint.accesses_per_line() / pattern_.l1_miss_share();
  }

  // In two passes, so that the host's own misses in the footprint overlap.
  void draw_lines() {
    Random random = settings_.bookmark->random;  // copies stay in registers
    const double write_share = settings_.write_share;
    static constexpr Operation kByWrites[] = {Operation::load, Operation::store};
    for (Access& access : batch_) {
      access.line = pattern_.next(random);
      if (write_share > 0) access.operation = kByWrites[random.fraction() < write_share];
    }
    settings_.bookmark->random = random;
    const Footprint& footprint = *settings_.footprint;
    for (Access& access : batch_) access.line = footprint[access.line];
  }

  void mark_walks(double share) {
    const double due = settings_.bookmark->walks_due;
    for (int index = 0, done = 0; index < int(batch_.size()); ++index) {
      const int walks = due + (index + 1) * share;
      batch_[index].walks = walks > std::exchange(done, walks);
    }
    settings_.bookmark->walks_due = std::fmod(due + batch_.size() * share, 1);
  }

  GeneratorSettings settings_;
  Pattern pattern_;
  std::array<Access, 256> batch_;
};

}  // namespace waylab
