// A set-associative cache whose fills obey a way mask: the LLC, and `waylab.models.Cache`.
#pragma once

#include <stdexcept>

#include "models/kernel/huge_array.hpp"
#include "models/kernel/line.hpp"
#include "models/kernel/random.hpp"
#include "models/kernel/replacement.hpp"

namespace waylab {

// Sixteen words that fill one cache line of the host.
struct alignas(64) HostLine {
  uint32_t words[16] = {};
};

struct Evicted {
  Tag tag;  // 0 if the way was empty
  Owner owner;
  bool dirty;
};

class WayCache {
 public:
  struct State {
    Ages ages;
    WayBits dirty;
    WayBits full;  // the ways whose tag is not 0
  };
  // A set is its tags and then its State. Up to 12 ways, that is one line of the host's cache.
  static constexpr unsigned kStateWords = sizeof(State) / sizeof(uint32_t);
  static constexpr unsigned kMaxWays = 32 - kStateWords;

  struct Arrival {
    Tag tag;
    Owner owner;
    bool dirty;
    bool from_device = false;
    bool bimodal = false;  // insert as `bimodal` does, whatever the cache's own rule
  };

  struct Set {
    Tag* tags;
    State& state;
    Owner* owners;

    // Returns whether the line was dirty.
    bool remove(WayBits way) const {
      tags[lowest_bit(way)] = 0;
      state.full &= ~way;
      return state.dirty & way;
    }

    // `way` is a number. What is evicted from an empty way has only its tag of 0 to go by.
    Evicted put(unsigned way, Arrival line) const {
      const WayBits bit = WayBits{1} << way;
      const Evicted evicted{tags[way], owners[way], bool(state.dirty & bit)};
      tags[way] = line.tag;
      owners[way] = line.owner;
      state.dirty = (state.dirty & ~bit) | WayBits{line.dirty} << way;
      state.full |= bit;
      return evicted;
    }
  };

  // Small enough for a loop to keep in registers.
  struct Sets {
    Tag* words;
    Owner* owners;
    size_t stride;

    Set operator[](uint32_t set) const {
      Tag* tags = words + set * stride;
      return {tags, *reinterpret_cast<State*>(tags + stride - kStateWords), owners + set * stride};
    }
  };

  WayCache(uint32_t sets, unsigned ways, Replacement replacement, uint64_t seed,
           unsigned one_set_in = 1)
      : ways_(checked(ways)),
        all_ways_((WayBits{1} << ways) - 1),
        stride_(ways + kStateWords <= 16 ? 16 : 32),
        replacement_(replacement),
        lines_(sets * stride_ / 16),
        owners_(sets * stride_),
        from_device_(sets),
        ranks_(replacement == Replacement::lru ? sets : 0, Ranks(ways)),
        random_(seed),
        duel_(one_set_in) {}

  unsigned ways() const { return ways_; }
  WayBits all_ways() const { return all_ways_; }
  Sets sets() { return {reinterpret_cast<Tag*>(lines_.data()), owners_.data(), stride_}; }
  Tag* tags(uint32_t set) { return sets()[set].tags; }
  State& state(uint32_t set) { return sets()[set].state; }
  Owner* owners(uint32_t set) { return sets()[set].owners; }
  // The ways that a device wrote last. It says nothing of a way that holds a private line.
  WayBits& from_device(uint32_t set) { return from_device_[set]; }

  // The way that holds the tag, as a bit, or 0. No mask applies: a mask never limits hits.
  template <class Isa>
  WayBits find(uint32_t set, Tag tag) {
    WayBits found = Isa::match16(tags(set), tag);
    if (ways_ > 16) found |= Isa::match16(tags(set) + 16, tag) << 16;
    return found & all_ways_;
  }

  template <class Isa>
  void touch(uint32_t set, WayBits way) {
    state(set).ages.set_hit(way);
    if (replacement_ == Replacement::lru) make_newest<Isa>(set, lowest_bit(way));
  }

  bool remove(uint32_t set, WayBits way) { return sets()[set].remove(way); }

  // Takes the lowest empty way of `allowed`, or else the one that replacement picks among them.
  template <class Isa>
  Evicted fill(uint32_t set, WayBits allowed, Arrival line) {
    const WayBits empty = ~state(set).full & allowed;
    const unsigned way = empty ? lowest_bit(empty) : pick_victim(set, allowed);
    Evicted evicted = sets()[set].put(way, line);
    evicted.dirty &= !empty;
    if (line.tag & kSharedTag)
      from_device_[set] = (from_device_[set] & ~(1u << way)) | WayBits{line.from_device} << way;
    if (replacement_ == Replacement::lru)
      make_newest<Isa>(set, way);
    else if (replacement_ != Replacement::random)
      state(set).ages.set_new(WayBits{1} << way, inserts_distant(set, line.bimodal));
    return evicted;
  }

 private:
  static constexpr uint32_t kBimodalOdds = 32;  // one such fill in 32 is inserted as SRRIP would

  static unsigned checked(unsigned ways) {
    if (ways < 1 || ways > kMaxWays) throw std::invalid_argument("ways out of range");
    return ways;
  }

  template <class Isa>
  void make_newest(uint32_t set, unsigned way) {
    Isa::make_newest(ranks_[set], ranks_[set].of[way]);
  }

  unsigned pick_victim(uint32_t set, WayBits allowed) {
    if (replacement_ >= Replacement::srrip) return lowest_bit(state(set).ages.oldest(allowed));
    if (replacement_ == Replacement::random) {
      for (uint32_t skip = random_.below(count_bits(allowed)); skip; --skip) allowed &= allowed - 1;
      return lowest_bit(allowed);
    }
    const int8_t* rank = ranks_[set].of;
    unsigned oldest = lowest_bit(allowed);
    for (; allowed; allowed &= allowed - 1)
      if (rank[lowest_bit(allowed)] > rank[oldest]) oldest = lowest_bit(allowed);
    return oldest;
  }

  bool inserts_distant(uint32_t set, bool forced_bimodal) {
    const bool bimodal = forced_bimodal || replacement_ == Replacement::bimodal ||
                         (replacement_ == Replacement::duelling && duel_.bimodal_for_fill(set));
    return bimodal && random_.below(kBimodalOdds) != 0;
  }

  unsigned ways_;
  WayBits all_ways_;
  size_t stride_;
  Replacement replacement_;
  Table<HostLine> lines_;
  Table<Owner> owners_;
  Table<WayBits> from_device_;
  Table<Ranks> ranks_;
  Random random_;
  Duel duel_;
};

}  // namespace waylab
