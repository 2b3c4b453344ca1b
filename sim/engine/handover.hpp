// What happens in the caches when a core or a way changes hands.
#pragma once

#include "sim/engine/agent.hpp"

namespace waylab {

// The same requester, but its accesses are counted nowhere.
inline Requester uncounted(Requester requester) {
  requester.weight = 0;
  return requester;
}

// No other core could find a private line in this L2, so a thread that leaves takes them out.
inline void flush_private_lines(World& world, const Port& port) {
  Requester who = uncounted(port.requester);
  who.l2->each_line([&](Line line, const PrivateCache::Entry& entry) {
    if (entry.owner == who.owner && !line.shared())
      world.caches.perform(who, Operation::flush, line);
  });
}

inline void flush_private_cache(World& world, const Requester& thread) {
  Requester who = uncounted(thread);
  world.caches.perform(who, Operation::private_flush, {});
}

inline uint64_t lines_in_core(World& world, unsigned domain, unsigned core, Owner owner) {
  uint64_t lines = 0;
  if (const auto& l2 = world.caches.domains().at(domain).l2s.at(core))
    l2->each_line([&](Line, const PrivateCache::Entry& entry) { lines += entry.owner == owner; });
  return lines;
}

inline uint64_t lines_in_ways(World& world, unsigned domain, WayBits ways, Owner owner) {
  WayCache& llc = world.caches.domains().at(domain).llc;
  uint64_t lines = 0;
  for (uint32_t home = 0; home < world.caches.geometry().llc_sets(); ++home)
    for (WayBits left = ways & llc.state(home).full; left; left &= left - 1)
      lines += llc.owners(home)[lowest_bit(left)] == owner;
  return lines;
}

// Han, Yu and Baek's way sanitizer.
class WaySanitizer {
 public:
  // Keeps the buffer's first line for each (slice, set) pair.
  WaySanitizer(const World& world, const Region& buffer, uint32_t buffer_lines) {
    const Region::Locator locate(buffer);
    std::vector<bool> covered(world.caches.geometry().llc_sets());
    for (uint32_t index = 0; index < buffer_lines; ++index) {
      if (!buffer.wants(index) || covered[locate(index).home]) continue;
      kept_.push_back(locate(index));
      covered[kept_.back().home] = true;
    }
  }

  size_t kept_lines() const { return kept_.size(); }

  // The thread's mask is the way to overwrite. Without the flush, a hit would skip the fill.
  void flush_then_write(World& world, const Requester& thread) const {
    Requester who = uncounted(thread);
    for (const Operation operation : {Operation::flush, Operation::store})
      for (const Line line : kept_) world.caches.perform(who, operation, line);
  }

 private:
  std::vector<Line> kept_;
};

}  // namespace waylab
