// Scatters the ranks of popularity over a buffer, so that they stay put when it is resized.
#pragma once

#include "models/kernel/random.hpp"

namespace waylab {

// A shuffle of 0..count-1 that needs no table, and in which one more index moves at most one other.
// Level k has the indices from 2^k up to 2^(k+1). Each index below a level has a partner in it,
// and a coin says whether the two trade places.
class StableShuffle {
 public:
  StableShuffle(uint32_t count, uint64_t key) : count_(count), key_(key) {}

  uint32_t operator()(uint32_t index) const {
    uint64_t coins = keyed_hash(key_, index);
    for (unsigned levels = bit_width(count_ - 1);;) {
      const unsigned first = bit_width(index);
      for (uint32_t trades = coins & below(levels) & ~below(first); trades;) {
        const unsigned level = bit_width(trades) - 1;
        if (const uint32_t place = partner_above(index, level); place < count_) return place;
        trades &= below(level);
      }
      if (!index) return 0;
      levels = first - 1;
      const uint32_t partner = partner_below(index, levels);
      coins = keyed_hash(key_, partner);
      if (!(coins >> levels & 1)) return index;
      index = partner;
    }
  }

 private:
  static constexpr uint64_t kInverse = 0xF1DE83E19937733D;
  static_assert(kGoldenRatio * kInverse == 1);

  static unsigned bit_width(uint32_t value) { return 63 - __builtin_clzll(2ull * value + 1); }
  static uint64_t below(unsigned level) { return (uint64_t{1} << level) - 1; }

  // With the inverse factor, it undoes itself.
  static uint64_t mixed(uint64_t value, uint64_t factor, unsigned level) {
    value = value * factor & below(level);
    return (value ^ value >> (level + 1) / 2) * factor;
  }

  uint32_t partner_above(uint32_t index, unsigned level) const {
    return below(level) + 1 + (mixed(index + (key_ >> level), kGoldenRatio, level) & below(level));
  }

  uint32_t partner_below(uint32_t index, unsigned level) const {
    return (mixed(index, kInverse, level) - (key_ >> level)) & below(level);
  }

  uint32_t count_;
  uint64_t key_;
};

}  // namespace waylab
