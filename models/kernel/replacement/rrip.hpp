// Re-reference interval prediction (Jaleel et al., ISCA 2010). Its three forms differ only in the
// age that a new line gets.
#pragma once

#include <algorithm>

#include "models/kernel/replacement/rule.hpp"

namespace waylab {

// New lines have age 2, and a hit gives age 0. The lowest way of age 3 is evicted.
class Srrip {
 public:
  static constexpr const char* kName = "srrip";

  explicit Srrip(const RuleSetup& setup) : random_(setup.seed) {}

  template <class Isa>
  void hit(Isa, RuleSet set, WayBits way) {
    set.ages.high &= ~way;
    set.ages.low &= ~way;
  }

  // Ages all allowed ways at once, by 2 and then by 1, unless that would take one past 3.
  template <class Isa>
  WayBits victim(Isa, RuleSet set, WayBits allowed) {
    auto& [high, low] = set.ages;
    high |= allowed & all_if(!(high & allowed));
    const WayBits plus_one = allowed & all_if(!(high & low & allowed));
    high ^= low & plus_one;
    low ^= plus_one;
    return lowest_of(high & low & allowed);
  }

  template <class Isa>
  void filled(Isa, RuleSet set, WayBits way, bool is_distant) {
    const bool is_oldest = is_distant && random_.below(kDistantOdds) != 0;
    set.ages.high |= way;
    set.ages.low = is_oldest ? set.ages.low | way : set.ages.low & ~way;
  }

 private:
  static constexpr uint32_t kDistantOdds = 32;  // all but one in so many start at age 3

  Random random_;
};

struct Bimodal : Srrip {
  static constexpr const char* kName = "bimodal";

  using Srrip::Srrip;

  template <class Isa>
  void filled(Isa isa, RuleSet set, WayBits way, bool) {
    Srrip::filled(isa, set, way, true);
  }
};

// About one set in 32 always uses SRRIP and as many bimodal; the rest follow whichever evicts less.
// Fills would not tell them apart in a victim cache, where a line that hits is filled again too.
class Duelling : public Srrip {
 public:
  static constexpr const char* kName = "duelling";

  // In a sample of the sets each eviction stands for several, or the score would move too slowly.
  explicit Duelling(const RuleSetup& setup) : Srrip(setup), eviction_weight_(setup.one_set_in) {}

  template <class Isa>
  WayBits victim(Isa isa, RuleSet set, WayBits allowed) {
    if (leads(set.number)) {
      score_ += role_of(set.number) == kSrripLeader ? eviction_weight_ : -eviction_weight_;
      score_ = std::clamp(score_, -kMostScore, kMostScore);
    }
    return Srrip::victim(isa, set, allowed);
  }

  template <class Isa>
  void filled(Isa isa, RuleSet set, WayBits way, bool is_distant) {
    const bool is_bimodal = leads(set.number) ? role_of(set.number) == kBimodalLeader : score_ > 0;
    Srrip::filled(isa, set, way, is_distant || is_bimodal);
  }

 private:
  static constexpr uint32_t kSrripLeader = 0, kBimodalLeader = 19;  // the roles of sets 0 and 1
  static constexpr int kMostScore = 512;

  static uint32_t role_of(uint32_t set) { return set * 0x9E3779B1u >> 27; }
  static bool leads(uint32_t set) {
    return role_of(set) == kSrripLeader || role_of(set) == kBimodalLeader;
  }

  int eviction_weight_, score_ = 0;
};

}  // namespace waylab
