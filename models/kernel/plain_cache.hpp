// One cache on its own, addressed by bytes: the native half of `waylab.models.Cache`.
#pragma once

#include <utility>

#include "models/kernel/flat_map.hpp"
#include "models/kernel/way_cache.hpp"

namespace waylab {

class PlainCache {
 public:
  PlainCache(uint32_t sets, unsigned ways, const std::string& replacement, uint64_t seed)
      : sets_(sets), cache_({sets, ways, seed, 1}, replacement) {}

  void access(const uint64_t* addresses, const bool* writes, size_t count, WayBits mask,
              bool* hits) {
    if (!mask || mask & ~cache_.all_ways()) throw std::invalid_argument("mask out of range");
    const auto perform = [&](auto llc) {
      for (size_t index = 0; index < count; ++index)
        hits[index] = access(llc, addresses[index] >> kLineShift, writes[index], mask);
    };
    std::visit(
        [&](auto& rule) {
          using Rule = std::decay_t<decltype(rule)>;
          with_best_isa([&](auto isa) { perform(Llc<decltype(isa), Rule>(cache_)); });
        },
        cache_.rule);
  }

  void flush() {
    for (uint32_t set = 0; set < sets_; ++set) {
      WayCache::State& state = cache_.state(set);
      write_backs += count_bits(state.dirty & std::exchange(state.full, 0));
    }
  }

  uint64_t write_backs = 0;

 private:
  template <class Cache>
  bool access(const Cache& llc, uint64_t line, bool writes, WayBits mask) {
    const uint32_t set = line % sets_;
    const Tag tag = tags_.number(line / sets_);
    const WayBits way = llc.find(set, tag);
    if (way) {
      llc.touch(set, way);
      llc.state(set).dirty |= writes ? way : 0;
    } else {
      write_backs += llc.fill(set, mask, {tag, 0, writes}).dirty;
    }
    return way;
  }

  uint32_t sets_;
  WayCache cache_;
  FlatMap tags_;  // tags are 32 bits wide and addresses 64
};

}  // namespace waylab
