// A core's own L2: LRU and no masks.
#pragma once

#include <utility>

#include "models/kernel/way_cache.hpp"

namespace waylab {

// What an L2 holds. `L2` acts on it.
class PrivateCache {
 public:
  // What is kept beside a line's tag.
  struct Entry {
    uint32_t home = 0;
    Owner owner = 0;
    bool dirty = false;
  };

  PrivateCache(uint32_t sets, unsigned ways)
      : sets_(sets),
        ways_(ways),
        lanes_(ways <= 8    ? 8
               : ways <= 16 ? 16
                            : 32),
        tags_(sets * lanes_),
        entries_(sets * lanes_),
        ranks_(sets, Ranks(ways)) {}

  uint32_t sets() const { return sets_; }
  unsigned ways() const { return ways_; }
  size_t lanes() const { return lanes_; }  // the ways that a set has room for

  // Calls visit(line, entry) for each line that it holds.
  template <class Visit>
  void each_line(Visit visit) {
    for (size_t at = 0; at < tags_.size(); ++at)
      if (tags_[at]) visit(Line{tags_[at], entries_[at].home}, entries_[at]);
  }

 private:
  template <class, size_t>
  friend class L2;

  uint32_t sets_;
  unsigned ways_;
  size_t lanes_;
  // Apart, since most searches read only the tags, which then fit the host's nearer caches.
  Table<Tag> tags_;
  Table<Entry> entries_;
  Table<Ranks> ranks_;
};

// Lookups and fills. It is small enough for a loop to keep in registers. `kLanes` is the cache's,
// or 0 if that is not known when compiling.
template <class Isa, size_t kLanes = 0>
class L2 {
 public:
  using Entry = PrivateCache::Entry;

  // The entry's owner and dirty bit are still those of the line that left.
  struct Replaced {
    Line leaver;  // its tag is 0 if the way was empty
    Entry* entry;
  };

  explicit L2(PrivateCache& cache)
      : tags_(cache.tags_.data()),
        entries_(cache.entries_.data()),
        ranks_(cache.ranks_.data()),
        set_mask_(cache.sets() - 1),
        lanes_(cache.lanes()),
        oldest_(cache.ways() - 1) {}

  void prefetch(Line line) const {
    prefetch_line(tags(line));
    prefetch_line(&ranks(line));
    if (lanes() > 16) prefetch_line(tags(line) + 16);
    constexpr size_t kEntriesInLine = sizeof(HostLine) / sizeof(Entry);
#pragma GCC unroll 4
    for (size_t way = 0; way < lanes(); way += kEntriesInLine)
      prefetch_line(entries_ + first_way(line) + way);
  }

  WayBits find(Line line) const { return match(tags(line), line.tag); }

  // Whether the line's set holds that line or the other tag.
  bool has_either(Line line, Tag other) const { return match(tags(line), line.tag, other); }

  Entry& entry(Line line, WayBits way) const { return entries_[first_way(line) + lowest_bit(way)]; }

  Entry& touch(Line line, WayBits way) const {
    Isa::make_newest(ranks(line), ranks(line).of[lowest_bit(way)]);
    return entry(line, way);
  }

  Replaced replace_oldest(Line line) const {
    const WayBits way = Isa::ranked(ranks(line), oldest_);
    Isa::make_newest(ranks(line), oldest_);
    Entry& taken = entry(line, way);
    return {{std::exchange(tags(line)[lowest_bit(way)], line.tag),
             std::exchange(taken.home, line.home)},
            &taken};
  }

  // Returns whether the line was dirty. Its way becomes the oldest, and so the next to be filled.
  bool remove(Line line, WayBits way) const {
    tags(line)[lowest_bit(way)] = 0;
    Isa::make_oldest(ranks(line), ranks(line).of[lowest_bit(way)], oldest_);
    return entry(line, way).dirty;
  }

 private:
  size_t lanes() const { return kLanes ? kLanes : lanes_; }

  template <class... Tags>
  WayBits match(const Tag* set, Tags... wanted) const {
    if (lanes() == 16) return Isa::template match<16>(set, wanted...);
    return lanes() == 8 ? Isa::template match<8>(set, wanted...)
                        : Isa::template match<32>(set, wanted...);
  }

  size_t first_way(Line line) const { return (line.home & set_mask_) * lanes(); }
  Ranks& ranks(Line line) const { return ranks_[line.home & set_mask_]; }
  Tag* tags(Line line) const { return tags_ + first_way(line); }

  Tag* tags_;
  Entry* entries_;
  Ranks* ranks_;
  uint32_t set_mask_, lanes_;
  int8_t oldest_;
};

}  // namespace waylab
