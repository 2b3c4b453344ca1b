// Scatters the ranks of popularity over a buffer, so that they stay put when it is resized.
#pragma once

#include <algorithm>

#include "models/kernel/random.hpp"

namespace waylab {

// A shuffle of 0..count-1 that needs no table, and in which one more index moves at most one other.
// A Permutation is so only up to a power of two, so it takes the indices below 2^`base_bits`. Level
// k above those has the indices from 2^k up to 2^(k+1). Each index below a level has a partner in
// it, and a coin says whether the two trade places.
class StableShuffle {
 public:
  StableShuffle(uint32_t count, uint64_t key, unsigned base_bits)
      : count_(count),
        base_bits_(base_bits),
        key_(key),
        base_(std::min<uint64_t>(count, below(base_bits) + 1), key, base_bits) {}

  // Those that it had `earlier`, unless they would be slow for so few. 0 if it had none.
  static unsigned base_bits_for(uint32_t count, unsigned earlier) {
    const unsigned needed = std::max(bit_width(count - 1), 1u);
    return earlier && earlier <= needed + kMostSpareBits ? earlier : needed;
  }

  uint32_t operator()(uint32_t index) const {
    for (unsigned levels = bit_width(count_ - 1); levels > base_bits_;) {
      const unsigned first = std::max(bit_width(index), base_bits_);
      for (uint32_t trades = keyed_hash(key_, index) & below(levels) & ~below(first); trades;) {
        const unsigned level = bit_width(trades) - 1;
        if (const uint32_t place = partner_above(index, level); place < count_) return place;
        trades &= below(level);
      }
      if (first == base_bits_) break;
      levels = first - 1;
      const uint32_t partner = partner_below(index, levels);
      if (!(keyed_hash(key_, partner) >> levels & 1)) return index;
      index = partner;
    }
    return base_(index);
  }

 private:
  static constexpr unsigned kMostSpareBits = 1;  // each doubles the time of a Permutation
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
  unsigned base_bits_;
  uint64_t key_;
  Permutation base_;
};

}  // namespace waylab
