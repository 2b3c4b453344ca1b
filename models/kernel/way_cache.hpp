// A set-associative cache whose fills obey a way mask: the LLC, and `waylab.models.Cache`.
#pragma once

#include <type_traits>

#include "models/kernel/huge_array.hpp"
#include "models/kernel/line.hpp"
#include "models/kernel/replacement/rules.hpp"

namespace waylab {

// Sixteen words that fill one cache line of the host.
struct alignas(64) HostLine {
  uint32_t words[16] = {};
};

struct Evicted {
  Tag tag;  // 0 if the way was empty
  Owner owner;
  bool dirty;
  WayBits way;
};

// What a set holds. `Llc` acts on it.
class WayCache {
 public:
  struct State {
    WayAges ages;
    WayBits dirty;
    WayBits full;  // the ways that hold a line; the tags of the others are stale
  };
  // A set is its tags and then its State. Up to 12 ways, that is one line of the host's cache.
  static constexpr unsigned kStateWords = sizeof(State) / sizeof(uint32_t);
  static constexpr unsigned kMaxWays = 32 - kStateWords;

  WayCache(const RuleSetup& setup, const std::string& replacement)
      : rule(ReplacementRules::make(replacement, setup)),
        ways_(checked(setup.ways)),
        stride_(ways_ + kStateWords <= 16 ? 16 : 32),
        lines_(setup.sets * stride_ / 16),
        owners_(setup.sets * stride_),
        from_device_(setup.sets) {}

  unsigned ways() const { return ways_; }
  WayBits all_ways() const { return (WayBits{1} << ways_) - 1; }
  size_t stride() const { return stride_; }
  Tag* tags(uint32_t set) { return reinterpret_cast<Tag*>(lines_.data()) + set * stride_; }
  State& state(uint32_t set) { return *reinterpret_cast<State*>(tags(set + 1) - kStateWords); }
  Owner* owners(uint32_t set) { return owners_.data() + set * stride_; }
  // The ways that a device wrote last. It says nothing of a way that holds a private line.
  WayBits& from_device(uint32_t set) { return from_device_[set]; }

  ReplacementRules::Any rule;

 private:
  static unsigned checked(unsigned ways) {
    if (ways < 1 || ways > kMaxWays) throw std::invalid_argument("ways out of range");
    return ways;
  }

  unsigned ways_;
  size_t stride_;
  Table<HostLine> lines_;
  Table<Owner> owners_;
  Table<WayBits> from_device_;
};

// Lookups and fills. It is small enough for a loop to keep in registers. `kStride` is the cache's
// stride, or 0 if that is not known when compiling.
template <class Isa, class Rule, size_t kStride = 0>
class Llc {
 public:
  struct Arrival {
    Tag tag;
    Owner owner;
    bool dirty;
    bool is_distant = false;  // not expected to be used again
  };

  explicit Llc(WayCache& cache)
      : words_(cache.tags(0)),
        owners_(cache.owners(0)),
        stride_(cache.stride()),
        all_ways_(cache.all_ways()),
        rule_(*std::get_if<Rule>(&cache.rule)) {}

  size_t first_way(uint32_t set) const { return set * stride(); }
  Owner& owner(uint32_t set, WayBits way) const { return owners_[place(set, way)]; }
  // Of `way`, or some valid owner if that is 0.
  Owner any_owner(uint32_t set, WayBits way) const {
    return owner(set, way | 1u << (stride() - 1));
  }
  size_t place(uint32_t set, WayBits way) const { return first_way(set) + lowest_bit(way); }
  WayBits empty_ways(uint32_t set) const { return ~state(set).full; }

  WayCache::State& state(uint32_t set) const {
    return *reinterpret_cast<WayCache::State*>(tags(set) + stride() - WayCache::kStateWords);
  }

  void prefetch_tags(uint32_t set) const {
    prefetch_line(tags(set));
    if (stride() > 16) prefetch_line(tags(set) + 16);
  }

  void prefetch_for_fill(uint32_t set) const {
    prefetch_tags(set);
    prefetch_line(owners_ + first_way(set));
    if constexpr (std::is_same_v<Rule, Lru>) rule_.prefetch(set);
  }

  // The way that holds the tag, as a bit, or 0. No mask applies: a mask never limits hits.
  WayBits find(uint32_t set, Tag tag) const {
    WayBits found = Isa::template match<16>(tags(set), tag);
    if (stride() > 16) found |= Isa::template match<8>(tags(set) + 16, tag) << 16;
    if (stride() > 16 && all_ways_ >> 24)
      found |= Isa::template match<8>(tags(set) + 24, tag) << 24;
    return found & state(set).full;
  }

  void touch(uint32_t set, WayBits way) const { rule_.hit(Isa{}, {set, state(set).ages}, way); }

  // Returns whether the line was dirty. `way` may be 0.
  bool remove(uint32_t set, WayBits way) const {
    state(set).full &= ~way;
    return state(set).dirty & way;
  }

  // Takes the lowest empty way of `allowed`, or else the one that the rule picks among them.
  Evicted fill(uint32_t set, WayBits allowed, Arrival line) const {
    WayCache::State next = state(set);  // a copy, which the stores below cannot alias
    const WayBits empty = ~next.full & allowed;
    const WayBits way = empty ? lowest_of(empty) : rule_.victim(Isa{}, {set, next.ages}, allowed);
    const size_t at = place(set, way);
    const Evicted evicted{empty ? 0 : words_[at], owners_[at], !empty && next.dirty & way, way};
    rule_.filled(Isa{}, {set, next.ages}, way, line.is_distant);
    words_[at] = line.tag;
    owners_[at] = line.owner;
    state(set) = {next.ages, (next.dirty & ~way) | way * line.dirty, next.full | way};
    return evicted;
  }

 private:
  size_t stride() const { return kStride ? kStride : stride_; }
  Tag* tags(uint32_t set) const { return words_ + first_way(set); }

  Tag* words_;
  Owner* owners_;
  size_t stride_;
  WayBits all_ways_;
  Rule& rule_;
};

}  // namespace waylab
