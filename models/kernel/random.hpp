// Seeded randomness that is the same on every compiler, which <random>'s distributions are not.
#pragma once

#include <cmath>
#include <cstdint>

namespace waylab {

constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

// SplitMix64's finalizer (Steele, Lea and Flood).
inline uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return value ^ value >> 31;
}

inline uint64_t keyed_hash(uint64_t key, uint64_t index) {
  return scramble(key + (index + 1) * kGoldenRatio);
}

class Random {
 public:
  explicit Random(uint64_t key) : state_(key) {}

  uint64_t next() { return scramble(state_ += kGoldenRatio); }
  uint32_t below(uint32_t bound) { return (next() >> 32) * bound >> 32; }
  double fraction() { return (next() >> 11) * 0x1p-53; }
  double exponential(double mean) { return -mean * std::log(1 - fraction()); }

 private:
  uint64_t state_;
};

// A shuffle of 0..count-1 that needs no table.
class Permutation {
 public:
  Permutation(uint32_t count, uint64_t key, unsigned least_bits = 1)
      : count_(count), key_(key), bits_(least_bits) {
    while (uint64_t{1} << bits_ < count) ++bits_;
  }

  uint32_t operator()(uint32_t index) const {
    const uint64_t mask = (uint64_t{1} << bits_) - 1;
    uint64_t value = index;
    do {  // Each step is one-to-one on `bits_` bits; repeating skips the values out of range.
      for (unsigned round = 0; round < 3; ++round) {
        value = (value + (key_ >> 16 * round)) * kGoldenRatio & mask;
        value ^= value >> (bits_ + 1) / 2;
      }
    } while (value >= count_);
    return value;
  }

 private:
  uint32_t count_;
  uint64_t key_;
  unsigned bits_;
};

}  // namespace waylab
