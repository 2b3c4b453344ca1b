// What a replacement rule is given. A rule is a type like `Lru`, listed in rules.hpp, with:
//
//   kName                              what a platform's `llc.replacement` calls it
//   Rule(const RuleSetup&)             one is made for each LLC
//   void hit(isa, set, way)            a line was used again
//   WayBits victim(isa, set, allowed)  one of the allowed ways, which are all full
//   void filled(isa, set, way, is_distant)
//
// Ways are given as bits. `is_distant` marks a line that the platform expects not to be used again.
#pragma once

#include "models/kernel/random.hpp"
#include "models/kernel/simd.hpp"

namespace waylab {

struct RuleSetup {
  uint32_t sets;
  unsigned ways;
  uint64_t seed;
  unsigned one_set_in;  // of the real cache, if these sets are a sample
};

// Two bits for each way, which lie beside the set's tags and so cost no further memory access.
struct WayAges {
  WayBits high = 0, low = 0;
};

struct RuleSet {
  uint32_t number;
  WayAges& ages;
};

}  // namespace waylab
