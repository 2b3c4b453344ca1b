// One LLC and the L2s under it.
#pragma once

#include <array>
#include <memory>

#include "models/kernel/l2_cache.hpp"
#include "models/kernel/snoop_filter.hpp"

namespace waylab {

constexpr unsigned kMaxCores = 257;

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
  std::string replacement;
  bool bimodal_device_fills;
  WayBits consumed_io_ways;  // where a core's read moves a line that a device wrote; 0: into L2
  double kept_io_share;      // of reads and writes of such lines, which leave them in place
  WayBits borrowed_io_ways;  // which a device fills too, where they hold no core's line
  bool replicates;           // each domain keeps its own copy of a line that its cores read
  unsigned one_set_in = 1;   // of the real cache, if these sets are a sample

  uint32_t llc_sets() const { return slices * slice_sets; }
};

struct Removed {
  bool found = false, dirty = false;
};

struct L3Domain {
  L3Domain(const Geometry& geometry, uint64_t seed)
      : llc({geometry.llc_sets(), geometry.llc_ways, seed, geometry.one_set_in},
            geometry.replacement),
        last_readers(geometry.inclusive ? geometry.llc_sets() * llc.stride() : 0) {}

  template <class Visit>
  void each_peer(uint64_t users, unsigned spared, Visit visit) {
    SnoopFilter::each_of(users, cores, [&](unsigned core) {
      if (core != spared && l2s[core]) visit(*l2s[core]);
    });
  }

  // These three are of a shared line's copies in L2s, but for `spared`'s.
  template <class Isa>
  bool has_copy(Line line, unsigned spared = kMaxCores) {
    WayBits found = 0;
    each_peer(readers.users(line), spared,
              [&](PrivateCache& peer) { found |= L2<Isa>(peer).find(line); });
    return found;
  }

  template <class Isa>
  void make_one_copy_dirty(Line line, unsigned spared) {
    bool is_first = true;
    each_peer(readers.users(line), spared, [&](PrivateCache& peer) {
      const L2<Isa> l2(peer);
      if (const WayBits way = l2.find(line))
        l2.entry(line, way).dirty |= std::exchange(is_first, false);
    });
  }

  template <class Isa>
  Removed remove_copies(Line line, unsigned spared = kMaxCores) {
    Removed removed;
    each_peer(readers.users(line), spared, [&](PrivateCache& peer) {
      const L2<Isa> l2(peer);
      if (const WayBits way = l2.find(line))
        removed = {true, l2.remove(line, way) || removed.dirty};
    });
    return removed;
  }

  WayCache llc;
  SnoopFilter readers;
  // For each way of an inclusive LLC, the core whose L2 may hold its line, if that is private.
  Table<uint16_t> last_readers;
  std::array<std::unique_ptr<PrivateCache>, kMaxCores> l2s;  // made when first used
  unsigned cores = 0;                                        // one past the highest that has an L2
  std::vector<WayBits> class_masks;                          // 0 switches DDIO off for a device
  std::vector<int32_t> held_lines;  // in the LLC, by owner; counting them there would take long
  bool has_device_lines = false;    // or has ever had
  double kept_io_due = 0;           // a line is kept each time this reaches 1
  double memory_lines = 0;          // read and written since the memory model last looked
};

// What is counted for each requester, by slice and stripe.
enum Event : unsigned {
  kLlcHit,
  kLlcMiss,
  kDmaWriteHit,
  kDmaWriteMiss,
  kDmaReadHit,
  kDmaReadMiss,
  kEvents,
};
using Events = std::array<double, kEvents>;

// A hardware thread or a device: whose accesses these are, and what they have caused.
struct Requester {
  L3Domain* domain;
  unsigned domain_number;
  PrivateCache* l2;  // null for a device
  unsigned core;
  unsigned service_class;
  Owner owner;
  std::vector<std::array<Events, kStripes>> slice_events;
  double weight = 1;  // how many real accesses the next one stands for
  double memory_reads = 0, memory_writes = 0;
  std::vector<double> evicted_by_owner{};  // LLC lines that its fills pushed out
};

}  // namespace waylab
