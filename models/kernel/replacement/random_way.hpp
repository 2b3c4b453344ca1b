// Evicts any line, with equal chances.
#pragma once

#include "models/kernel/replacement/rule.hpp"

namespace waylab {

class RandomWay {
 public:
  static constexpr const char* kName = "random";

  explicit RandomWay(const RuleSetup& setup) : random_(setup.seed) {}

  template <class Isa>
  void hit(Isa, RuleSet, WayBits) {}

  template <class Isa>
  WayBits victim(Isa, RuleSet, WayBits allowed) {
    return Isa::nth_bit(allowed, random_.below(count_bits(allowed)));
  }

  template <class Isa>
  void filled(Isa, RuleSet, WayBits, bool) {}

 private:
  Random random_;
};

}  // namespace waylab
