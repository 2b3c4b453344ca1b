// A core's own L2: LRU and no masks.
#pragma once

#include <utility>

#include "models/kernel/way_cache.hpp"

namespace waylab {

class PrivateCache {
 public:
  struct Resident {
    uint32_t home = 0;
    Owner owner = 0;
    bool dirty = false;
  };

  struct Leaver {
    Tag tag;  // 0 if the way was empty
    Resident resident;

    Line line() const { return {tag, resident.home}; }
  };

  PrivateCache(uint32_t sets, unsigned ways)
      : set_mask_(sets - 1),
        ways_(ways),
        stride_(ways <= 16 ? 16 : 32),
        lines_(sets * stride_ / 16),
        residents_(sets * stride_),
        ranks_(sets, Ranks(ways)) {}

  uint32_t sets() const { return set_mask_ + 1; }
  unsigned ways() const { return ways_; }
  uint32_t set_of(Line line) const { return line.home & set_mask_; }
  Tag* tags(uint32_t set) { return reinterpret_cast<Tag*>(lines_.data()) + set * stride_; }
  Resident& resident(uint32_t set, unsigned way) { return residents_[set * stride_ + way]; }

  template <class Isa>
  WayBits find(Line line) {
    const Tag* set = tags(set_of(line));
    WayBits found = Isa::match16(set, line.tag);
    if (ways_ > 16) found |= Isa::match16(set + 16, line.tag) << 16;
    return found;
  }

  template <class Isa>
  Resident& touch(Line line, WayBits found) {
    const uint32_t set = set_of(line);
    const unsigned way = lowest_bit(found);
    Isa::make_newest(ranks_[set], ranks_[set].of[way]);
    return resident(set, way);
  }

  template <class Isa>
  Leaver fill(Line line, Owner owner, bool dirty) {
    const uint32_t set = set_of(line);
    const unsigned way = lowest_bit(Isa::ranked(ranks_[set], ways_ - 1));
    Isa::make_newest(ranks_[set], ways_ - 1);
    const Leaver leaver{tags(set)[way], resident(set, way)};
    tags(set)[way] = line.tag;
    resident(set, way) = {line.home, owner, dirty};
    return leaver;
  }

  // Small enough for a loop to keep in registers. `kWide` is for more than 16 ways.
  template <class Isa, bool kWide>
  class View {
   public:
    struct Set {
      Tag* tags;
      Resident* residents;
      Ranks& ranks;

      WayBits find(Tag tag) const {
        return Isa::match16(tags, tag) | (kWide ? Isa::match16(tags + 16, tag) << 16 : 0);
      }
    };

    explicit View(PrivateCache& cache)
        : tags_(cache.tags(0)),
          residents_(cache.residents_.data()),
          ranks_(cache.ranks_.data()),
          set_mask_(cache.set_mask_) {}

    Set operator[](Line line) const {
      const size_t set = line.home & set_mask_, first = set * (kWide ? 32 : 16);
      return {tags_ + first, residents_ + first, ranks_[set]};
    }

   private:
    Tag* tags_;
    Resident* residents_;
    Ranks* ranks_;
    uint32_t set_mask_;
  };

  // An emptied way becomes the oldest, so that `fill` need not look for one.
  Leaver remove(uint32_t set, unsigned way) {
    const Leaver leaver{tags(set)[way], resident(set, way)};
    tags(set)[way] = 0;
    const int8_t rank = ranks_[set].of[way], oldest = ways_ - 1;
    for (int8_t& other : ranks_[set].of)
      other = other == rank ? oldest : other - (other > rank && other <= oldest);
    return leaver;
  }

 private:
  uint32_t set_mask_;
  unsigned ways_;
  size_t stride_;
  std::vector<HostLine> lines_;
  std::vector<Resident> residents_;
  std::vector<Ranks> ranks_;
};

}  // namespace waylab
