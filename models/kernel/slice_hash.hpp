// Intel's mapping of addresses to LLC slices, in the form that John McCalpin measured.
#pragma once

#include <stdexcept>
#include <vector>

#include "models/kernel/line.hpp"
#include "models/kernel/simd.hpp"

namespace waylab {

class SliceHash {
 public:
  SliceHash(std::vector<uint8_t> base, std::vector<uint64_t> masks)
      : base_(std::move(base)), masks_(std::move(masks)) {
    if (count_bits(base_.size()) != 1 || base_.size() > 1 << 16)
      throw std::invalid_argument("the base sequence's length must be a power of two");
  }

  // Linear over XOR, so a page's part and an offset's part can be worked out separately.
  uint16_t index(uint64_t address) const {
    uint64_t index = address >> kLineShift;
    for (size_t bit = 0; bit < masks_.size(); ++bit)
      index ^= uint64_t{count_bits(address & masks_[bit]) & 1} << bit;
    return index & (base_.size() - 1);
  }

  const std::vector<uint8_t>& base() const { return base_; }
  unsigned slice_of(uint64_t address) const { return base_[index(address)]; }

 private:
  std::vector<uint8_t> base_;
  std::vector<uint64_t> masks_;
};

}  // namespace waylab
