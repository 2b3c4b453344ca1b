// The replacement rules that a platform can name. rule.hpp says how to write one.
#pragma once

#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "models/kernel/replacement/lru.hpp"
#include "models/kernel/replacement/random_way.hpp"
#include "models/kernel/replacement/rrip.hpp"

namespace waylab {

template <class... Rules>
struct RuleList {
  using Any = std::variant<Rules...>;

  static std::vector<std::string> names() { return {Rules::kName...}; }

  static Any make(const std::string& name, const RuleSetup& setup) {
    using Maker = std::pair<const char*, Any (*)(const RuleSetup&)>;
    for (const auto& [known, maker] : {Maker{Rules::kName, &make_one<Rules>}...})
      if (name == known) return maker(setup);
    throw std::invalid_argument("no such replacement rule");
  }

 private:
  template <class Rule>
  static Any make_one(const RuleSetup& setup) {
    return Rule(setup);
  }
};

using ReplacementRules = RuleList<Lru, RandomWay, Srrip, Bimodal, Duelling>;

}  // namespace waylab
