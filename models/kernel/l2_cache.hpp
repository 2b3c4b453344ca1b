// A core's own L2: LRU and no masks.
#pragma once

#include <memory>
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

  // A set is its tags, its entries and its ranks, each with room for `lanes` ways.
  static constexpr size_t words_in_set(size_t lanes) { return 3 * lanes + 16; }
  static Entry* entries(Tag* set, size_t lanes) { return reinterpret_cast<Entry*>(set + lanes); }
  static Ranks& ranks(Tag* set, size_t lanes) { return *reinterpret_cast<Ranks*>(set + 3 * lanes); }

  PrivateCache(uint32_t sets, unsigned ways)
      : sets_(sets),
        ways_(ways),
        lanes_(ways <= 16 ? 16 : 32),
        lines_(sets * words_in_set(lanes_) / 16) {
    for (uint32_t set = 0; set < sets; ++set) {
      std::uninitialized_value_construct_n(entries(tags(set), lanes_), lanes_);
      new (&ranks(tags(set), lanes_)) Ranks(ways);
    }
  }

  uint32_t sets() const { return sets_; }
  unsigned ways() const { return ways_; }
  size_t lanes() const { return lanes_; }
  Tag* tags(uint32_t set) {
    return reinterpret_cast<Tag*>(lines_.data()) + set * words_in_set(lanes_);
  }

  // Calls visit(line, entry) for each line that it holds.
  template <class Visit>
  void each_line(Visit visit) {
    for (uint32_t set = 0; set < sets_; ++set)
      for (unsigned way = 0; way < ways_; ++way)
        if (const Tag tag = tags(set)[way]) {
          Entry& entry = entries(tags(set), lanes_)[way];
          visit(Line{tag, entry.home}, entry);
        }
  }

 private:
  uint32_t sets_;
  unsigned ways_;
  size_t lanes_;
  Table<HostLine> lines_;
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
      : words_(cache.tags(0)),
        set_mask_(cache.sets() - 1),
        lanes_(cache.lanes()),
        oldest_(cache.ways() - 1) {}

  void prefetch(Line line) const {
    static_assert(kLanes);
    constexpr size_t kWords = PrivateCache::words_in_set(kLanes);
#pragma GCC unroll 8
    for (size_t word = 0; word < kWords; word += 16) prefetch_line(tags(line) + word);
  }

  WayBits find(Line line) const {
    return Isa::match16(tags(line), line.tag) |
           (lanes() > 16 ? Isa::match16(tags(line) + 16, line.tag) << 16 : 0);
  }

  Entry& entry(Line line, WayBits way) const {
    return PrivateCache::entries(tags(line), lanes())[lowest_bit(way)];
  }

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
  Ranks& ranks(Line line) const { return PrivateCache::ranks(tags(line), lanes()); }
  Tag* tags(Line line) const {
    return words_ + (line.home & set_mask_) * PrivateCache::words_in_set(lanes());
  }

  Tag* words_;
  uint32_t set_mask_, lanes_;
  int8_t oldest_;
};

}  // namespace waylab
