// One cache on its own, addressed by bytes: the native half of `waylab.models.Cache`.
#pragma once

#include "models/kernel/flat_map.hpp"
#include "models/kernel/way_cache.hpp"

namespace waylab {

class PlainCache {
 public:
  PlainCache(uint32_t sets, unsigned ways, Replacement replacement, uint64_t seed)
      : sets_(sets), cache_(sets, ways, replacement, seed) {}

  void access(const uint64_t* addresses, const bool* writes, size_t count, WayBits mask,
              bool* hits) {
    if (!mask || mask & ~cache_.all_ways()) throw std::invalid_argument("mask out of range");
    with_best_isa([&](auto isa) {
      using Isa = decltype(isa);
      for (size_t index = 0; index < count; ++index) {
        const uint64_t line = addresses[index] >> kLineShift;
        const uint32_t set = line % sets_;
        const Tag tag = tags_.number(line / sets_);
        const WayBits way = cache_.find<Isa>(set, tag);
        hits[index] = way;
        if (way) {
          cache_.touch<Isa>(set, way);
          cache_.state(set).dirty |= writes[index] ? way : 0;
        } else {
          write_backs += cache_.fill<Isa>(set, mask, {tag, 0, writes[index]}).dirty;
        }
      }
    });
  }

  void flush() {
    for (uint32_t set = 0; set < sets_; ++set)
      for (unsigned way = 0; way < cache_.ways(); ++way)
        if (cache_.tags(set)[way]) write_backs += cache_.remove(set, WayBits{1} << way);
  }

  uint64_t write_backs = 0;

 private:
  uint32_t sets_;
  WayCache cache_;
  FlatMap tags_;  // tags are 32 bits wide and addresses 64
};

}  // namespace waylab
