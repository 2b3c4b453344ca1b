// One socket's caches and the directory that says which L2s hold a line.
#pragma once

#include <array>
#include <memory>
#include <utility>

#include "models/kernel/flat_map.hpp"
#include "models/kernel/l2_cache.hpp"

namespace waylab {

// Bit i stands for core i and for every 64th after it, as in a coarse snoop filter.
using CoreBits = uint64_t;
constexpr unsigned kCoreBits = 64, kMaxCores = 257;
constexpr unsigned kMaxSlices = 256;  // the slice hash answers in a byte

// Every fourth set. Each stripe has an equal share of every page, as a sample of the sets does, so
// the differences between stripes show how much a result depends on the sample.
constexpr unsigned kStripes = 4;

struct Geometry {
  uint32_t l2_sets;  // a power of two, at most `slice_sets`
  unsigned l2_ways;
  unsigned slices;
  uint32_t slice_sets;  // a power of two
  unsigned llc_ways;
  bool inclusive;
  Replacement replacement;
  bool bimodal_device_fills;
  WayBits consumed_io_ways;  // where a core's read moves a line that a device wrote; 0: into L2
  double kept_io_share;      // of such reads, which leave the line where it is instead
  unsigned one_set_in = 1;   // of the real cache, if these sets are a sample

  uint32_t llc_sets() const { return slices * slice_sets; }
};

// What is counted for each requester. Those before kSliceEvents are also counted by slice,
// and by stripe.
enum Event : unsigned {
  kLlcHit,
  kLlcMiss,
  kDmaWriteHit,
  kDmaWriteMiss,
  kDmaReadHit,
  kDmaReadMiss,
  kSliceEvents,
  kMemoryRead = kSliceEvents,
  kMemoryWrite,
  kEvents,
};

struct Socket {
  Socket(const Geometry& geometry, uint64_t seed)
      : llc(geometry.llc_sets(), geometry.llc_ways, geometry.replacement, seed,
            geometry.one_set_in),
        l2_set_mask_(geometry.l2_sets - 1) {}

  CoreBits holders(Line line) const { return directory_.get(key(line)); }
  void set_holders(Line line, CoreBits cores) { directory_.set(key(line), cores); }

  static CoreBits bit_of(unsigned core) { return CoreBits{1} << core % kCoreBits; }

  // Calls `visit` with the L2 and the way of each copy that these cores have, but for `spared`'s.
  template <class Isa, class Visit>
  void each_copy(Line line, CoreBits holders, unsigned spared, Visit visit) {
    for (; holders; holders &= holders - 1)
      for (unsigned core = lowest_bit(holders); core < cores; core += kCoreBits)
        if (const WayBits way = core != spared && l2s[core] ? l2s[core]->find<Isa>(line) : 0)
          visit(*l2s[core], lowest_bit(way));
  }

  // The line's holders once this core has given it up.
  template <class Isa>
  CoreBits holders_without(unsigned core, Line line) {
    CoreBits others = holders(line) & ~bit_of(core);
    each_copy<Isa>(line, bit_of(core), core, [&](auto&, unsigned) { others |= bit_of(core); });
    return others;
  }

  template <class Isa>
  void make_one_copy_dirty(Line line, CoreBits holders) {
    bool is_first = true;
    each_copy<Isa>(line, holders & -holders, kMaxCores, [&](PrivateCache& l2, unsigned way) {
      l2.resident(l2.set_of(line), way).dirty |= std::exchange(is_first, false);
    });
  }

  // Removes the line from these cores' L2s, but not from the directory. True if any was dirty.
  template <class Isa>
  bool remove_copies(Line line, CoreBits holders, unsigned spared = kMaxCores) {
    bool dirty = false;
    each_copy<Isa>(line, holders, spared, [&](PrivateCache& l2, unsigned way) {
      dirty |= l2.remove(l2.set_of(line), way).resident.dirty;
    });
    return dirty;
  }

  struct Removed {
    bool found = false;
    bool dirty = false;
  };

  template <class Isa>
  Removed remove_from_l2s(Line line) {
    const CoreBits holding = holders(line);
    if (!holding) return {};
    set_holders(line, 0);
    return {true, remove_copies<Isa>(line, holding)};
  }

  template <class Isa>
  Removed remove_everywhere(Line line) {
    const Removed copies = remove_from_l2s<Isa>(line);
    const WayBits way = llc.find<Isa>(line.home, line.tag);
    return way ? Removed{true, llc.remove(line.home, way) || copies.dirty} : copies;
  }

  template <class Isa>
  bool holds(Line line) {
    return llc.find<Isa>(line.home, line.tag) || holders(line);
  }

  WayCache llc;
  std::array<std::unique_ptr<PrivateCache>, kMaxCores> l2s;  // made when first used
  unsigned cores = 0;                                        // one past the highest that has an L2
  std::vector<WayBits> class_masks;                          // 0 switches DDIO off for a device
  double kept_io_due = 0;   // a line is kept each time this reaches 1
  double memory_lines = 0;  // read and written since the memory model last looked

 private:
  uint64_t key(Line line) const { return uint64_t{line.tag} << 32 | (line.home & l2_set_mask_); }

  FlatMap directory_;
  uint32_t l2_set_mask_;
};

// A hardware thread or a device: whose accesses these are, and what they have caused.
struct Requester {
  Socket* socket;
  PrivateCache* l2;  // null for a device
  unsigned core;
  unsigned service_class;
  Owner owner;
  std::vector<std::array<double, kSliceEvents>> slice_events;
  std::array<std::array<double, kSliceEvents>, kStripes> stripe_events{};
  double weight = 1;  // how many real accesses the next one stands for
  std::array<double, kEvents> events{};
  std::vector<double> evicted_by_owner{};  // LLC lines that its fills pushed out

  WayBits mask() const { return socket->class_masks[service_class]; }

  void count_eviction(Owner victim, unsigned lines = 1) {
    if (victim >= evicted_by_owner.size()) make_room_for(victim);
    evicted_by_owner[victim] += lines * weight;
  }

  [[gnu::noinline, gnu::cold]] void make_room_for(Owner victim) {
    evicted_by_owner.resize(victim + 1);
  }
};

}  // namespace waylab
