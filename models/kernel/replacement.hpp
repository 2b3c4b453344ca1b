// Two-bit ages and the rules that give a new line its age (Jaleel et al., ISCA 2010).
#pragma once

#include <algorithm>

#include "models/kernel/simd.hpp"

namespace waylab {

enum class Replacement : uint8_t { lru, random, srrip, bimodal, duelling };

// The age of every way, one bit plane a word, so that a whole set ages without a loop.
struct Ages {
  WayBits high = 0;
  WayBits low = 0;

  void set_hit(WayBits way) {  // age 0
    high &= ~way;
    low &= ~way;
  }

  void set_new(WayBits way, bool distant) {  // age 3 if distant, else 2
    high |= way;
    low = distant ? low | way : low & ~way;
  }

  // Ages the allowed ways until one reaches 3, and returns those that have.
  WayBits oldest(WayBits allowed) {
    high |= high & allowed ? 0 : allowed;
    const WayBits plus_one = high & low & allowed ? 0 : allowed;
    high ^= low & plus_one;
    low ^= plus_one;
    return high & low & allowed;
  }
};

// About one set in 32 always uses SRRIP and as many bimodal; the rest follow whichever fills less.
class Duel {
 public:
  // In a sample of the sets each fill stands for several, or the score would move too slowly.
  explicit Duel(int fill_weight) : fill_weight_(fill_weight) {}

  bool bimodal_for_fill(uint32_t set) {
    const uint32_t role = set * 0x9E3779B1u >> 27;
    if (role == kSrripLeader) {
      score_ = std::min(score_ + fill_weight_, kLimit);
      return false;
    }
    if (role == kBimodalLeader) {
      score_ = std::max(score_ - fill_weight_, -kLimit);
      return true;
    }
    return score_ > 0;
  }

 private:
  static constexpr uint32_t kSrripLeader = 0, kBimodalLeader = 19;  // the roles of sets 0 and 1
  static constexpr int kLimit = 512;
  int fill_weight_, score_ = 0;
};

}  // namespace waylab
