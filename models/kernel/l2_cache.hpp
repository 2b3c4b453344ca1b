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
        stride_(ways <= 16 ? 16 : 32),
        lines_(sets * stride_ / 16),
        entries_(sets * stride_),
        ranks_(sets, Ranks(ways)) {}

  uint32_t sets() const { return sets_; }
  unsigned ways() const { return ways_; }
  size_t stride() const { return stride_; }
  Tag* tags(uint32_t set) { return reinterpret_cast<Tag*>(lines_.data()) + set * stride_; }
  Entry* entries(uint32_t set) { return entries_.data() + set * stride_; }
  Ranks* ranks() { return ranks_.data(); }

  // Calls visit(line, entry) for each line that it holds.
  template <class Visit>
  void each_line(Visit visit) {
    for (uint32_t set = 0; set < sets_; ++set)
      for (unsigned way = 0; way < ways_; ++way)
        if (const Tag tag = tags(set)[way])
          visit(Line{tag, entries(set)[way].home}, entries(set)[way]);
  }

 private:
  uint32_t sets_;
  unsigned ways_;
  size_t stride_;
  Table<HostLine> lines_;
  Table<Entry> entries_;
  Table<Ranks> ranks_;
};

// Lookups and fills. It is small enough for a loop to keep in registers. `kStride` is the cache's
// stride, or 0 if that is not known when compiling.
template <class Isa, size_t kStride = 0>
class L2 {
 public:
  using Entry = PrivateCache::Entry;

  // The entry's owner and dirty bit are still those of the line that left.
  struct Replaced {
    Line leaver;  // its tag is 0 if the way was empty
    Entry* entry;
  };

  explicit L2(PrivateCache& cache)
      : tags_(cache.tags(0)),
        entries_(cache.entries(0)),
        ranks_(cache.ranks()),
        set_mask_(cache.sets() - 1),
        stride_(cache.stride()),
        oldest_(cache.ways() - 1) {}

  void prefetch(Line line) const {
    for (size_t way = 0; way < stride(); way += 16) prefetch_line(tags_ + first_way(line) + way);
    for (size_t way = 0; way < stride(); way += 8) prefetch_line(entries_ + first_way(line) + way);
    prefetch_line(&ranks(line));
  }

  WayBits find(Line line) const {
    const Tag* tags = tags_ + first_way(line);
    return Isa::match16(tags, line.tag) |
           (stride() > 16 ? Isa::match16(tags + 16, line.tag) << 16 : 0);
  }

  Entry& entry(Line line, WayBits way) const { return entries_[first_way(line) + lowest_bit(way)]; }

  Entry& touch(Line line, WayBits way) const {
    Isa::make_newest(ranks(line), ranks(line).of[lowest_bit(way)]);
    return entry(line, way);
  }

  Replaced replace_oldest(Line line) const {
    const size_t at = first_way(line) + lowest_bit(Isa::ranked(ranks(line), oldest_));
    Isa::make_newest(ranks(line), oldest_);
    return {{std::exchange(tags_[at], line.tag), std::exchange(entries_[at].home, line.home)},
            entries_ + at};
  }

  // Returns whether the line was dirty. Its way becomes the oldest, and so the next to be filled.
  bool remove(Line line, WayBits way) const {
    tags_[first_way(line) + lowest_bit(way)] = 0;
    Isa::make_oldest(ranks(line), ranks(line).of[lowest_bit(way)], oldest_);
    return entry(line, way).dirty;
  }

 private:
  size_t stride() const { return kStride ? kStride : stride_; }
  size_t first_way(Line line) const { return (line.home & set_mask_) * stride(); }
  Ranks& ranks(Line line) const { return ranks_[line.home & set_mask_]; }

  Tag* tags_;
  Entry* entries_;
  Ranks* ranks_;
  uint32_t set_mask_, stride_;
  int8_t oldest_;
};

}  // namespace waylab
