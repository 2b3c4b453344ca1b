// What happens in the caches when a core or a way changes hands.
#pragma once

#include "sim/engine/agent.hpp"

namespace waylab {

// Calls visit(line, owner) for each line in a core's L2.
template <class Visit>
void each_line_of(PrivateCache* l2, Visit visit) {
  for (uint32_t set = 0; l2 && set < l2->sets(); ++set)
    for (unsigned way = 0; way < l2->ways(); ++way)
      if (const Tag tag = l2->tags(set)[way])
        visit(Line{tag, l2->resident(set, way).home}, l2->resident(set, way).owner);
}

// The same requester, but its accesses are counted nowhere.
inline Requester uncounted(Requester requester) {
  requester.weight = 0;
  return requester;
}

// No other core could find a private line in this L2, so a thread that leaves takes them out.
inline void flush_private_lines(World& world, const Port& port) {
  Requester who = uncounted(port.requester);
  each_line_of(who.l2, [&](Line line, Owner owner) {
    if (owner == who.owner && !line.shared()) world.caches.perform_one(who, Operation::flush, line);
  });
}

inline void flush_private_cache(World& world, const Requester& thread) {
  Requester who = uncounted(thread);
  world.caches.perform_one(who, Operation::private_flush, {});
}

inline uint64_t lines_in_core(World& world, unsigned socket, unsigned core, Owner owner) {
  uint64_t lines = 0;
  each_line_of(world.caches.sockets().at(socket).l2s.at(core).get(),
               [&](Line, Owner found) { lines += found == owner; });
  return lines;
}

inline uint64_t lines_in_ways(World& world, unsigned socket, WayBits ways, Owner owner) {
  WayCache& llc = world.caches.sockets().at(socket).llc;
  uint64_t lines = 0;
  for (uint32_t home = 0; home < world.caches.geometry().llc_sets(); ++home)
    for (WayBits left = ways & llc.all_ways(); left; left &= left - 1)
      lines += llc.tags(home)[lowest_bit(left)] && llc.owners(home)[lowest_bit(left)] == owner;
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
      for (const Line line : kept_) world.caches.perform_one(who, operation, line);
  }

 private:
  std::vector<Line> kept_;
};

}  // namespace waylab
