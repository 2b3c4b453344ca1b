// A hash map for the per-access path, where std::unordered_map would allocate for every line.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "models/kernel/random.hpp"

namespace waylab {

// Maps 64-bit keys to non-zero values; 0 means absent.
class FlatMap {
 public:
  size_t size() const { return size_; }
  uint64_t get(uint64_t key) const { return slots_[locate(key)].value; }

  void set(uint64_t key, uint64_t value) {
    const size_t index = locate(key);
    size_ += slots_[index].value == 0;
    slots_[index] = {key, value};
    if (size_ * 4 > mask_) grow();
  }

  // Numbers keys 1, 2, 3... in the order of their first appearance.
  uint64_t number(uint64_t key) {
    if (const uint64_t known = get(key)) return known;
    set(key, size_ + 1);
    return size_;
  }

 private:
  struct Slot {
    uint64_t key = 0;
    uint64_t value = 0;
  };

  size_t first_slot(uint64_t key) const { return key * kGoldenRatio >> shift_; }

  size_t locate(uint64_t key) const {
    size_t index = first_slot(key);
    while (slots_[index].value && slots_[index].key != key) index = (index + 1) & mask_;
    return index;
  }

  [[gnu::noinline]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    --shift_;
    for (const Slot& slot : old)
      if (slot.value) slots_[locate(slot.key)] = slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t mask_ = 63;
  unsigned shift_ = 64 - 6;
  size_t size_ = 0;
};

}  // namespace waylab
