// Evicts the least recently used line.
#pragma once

#include "models/kernel/huge_array.hpp"
#include "models/kernel/line.hpp"
#include "models/kernel/replacement/rule.hpp"

namespace waylab {

class Lru {
 public:
  static constexpr const char* kName = "lru";

  explicit Lru(const RuleSetup& setup) : ranks_(setup.sets, Ranks(setup.ways)) {}

  void prefetch(uint32_t set) const { prefetch_line(&ranks_[set]); }

  template <class Isa>
  void hit(Isa, RuleSet set, WayBits way) {
    Ranks& ranks = ranks_[set.number];
    Isa::make_newest(ranks, ranks.of[lowest_bit(way)]);
  }

  template <class Isa>
  WayBits victim(Isa, RuleSet set, WayBits allowed) {
    return Isa::oldest_of(ranks_[set.number], allowed);
  }

  template <class Isa>
  void filled(Isa isa, RuleSet set, WayBits way, bool) {
    hit(isa, set, way);
  }

 private:
  Table<Ranks> ranks_;
};

}  // namespace waylab
