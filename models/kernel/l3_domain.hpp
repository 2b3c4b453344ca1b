// One LLC, the L2s under it, and the directory that says which of them hold a shared line.
#pragma once

#include <array>
#include <memory>

#include "models/kernel/flat_map.hpp"
#include "models/kernel/l2_cache.hpp"

namespace waylab {

// Bit i stands for core i and for every 64th after it, as in a coarse snoop filter.
using CoreBits = uint64_t;
constexpr unsigned kCoreBits = 64, kMaxCores = 257;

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
  unsigned one_set_in = 1;   // of the real cache, if these sets are a sample

  uint32_t llc_sets() const { return slices * slice_sets; }
};

struct L3Domain {
  L3Domain(const Geometry& geometry, uint64_t seed)
      : llc({geometry.llc_sets(), geometry.llc_ways, seed, geometry.one_set_in},
            geometry.replacement),
        last_readers(geometry.inclusive ? geometry.llc_sets() * llc.stride() : 0),
        l2_set_mask_(geometry.l2_sets - 1) {}

  CoreBits holders(Line line) const { return directory_.get(key(line)); }
  void set_holders(Line line, CoreBits cores) { directory_.set(key(line), cores); }
  void prefetch_holders(Line line) const { directory_.prefetch(key(line)); }

  static CoreBits bit_of(unsigned core) { return CoreBits{1} << core % kCoreBits; }

  // Calls `visit` with the L2 and the way of each copy that these cores have, but for `spared`'s.
  template <class Isa, class Visit>
  void each_copy(Line line, CoreBits holders, unsigned spared, Visit visit) {
    for (; holders; holders &= holders - 1)
      for (unsigned core = lowest_bit(holders); core < cores; core += kCoreBits) {
        if (core == spared || !l2s[core]) continue;
        const L2<Isa> l2(*l2s[core]);
        if (const WayBits way = l2.find(line)) visit(l2, way);
      }
  }

  // The line's holders once this core has given it up.
  template <class Isa>
  CoreBits holders_without(unsigned core, Line line) {
    CoreBits others = holders(line) & ~bit_of(core);
    if (cores > kCoreBits)
      each_copy<Isa>(line, bit_of(core), core, [&](auto&, WayBits) { others |= bit_of(core); });
    return others;
  }

  template <class Isa>
  void make_one_copy_dirty(Line line, CoreBits holders) {
    bool is_first = true;
    each_copy<Isa>(line, holders & -holders, kMaxCores, [&](auto& l2, WayBits way) {
      l2.entry(line, way).dirty |= std::exchange(is_first, false);
    });
  }

  // Removes the line from these cores' L2s, but not from the directory. True if any was dirty.
  template <class Isa>
  bool remove_copies(Line line, CoreBits holders, unsigned spared = kMaxCores) {
    bool dirty = false;
    each_copy<Isa>(line, holders, spared,
                   [&](auto& l2, WayBits way) { dirty |= l2.remove(line, way); });
    return dirty;
  }

  WayCache llc;
  // For each way of an inclusive LLC, the core whose L2 may hold its line, if that is private.
  Table<uint16_t> last_readers;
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
