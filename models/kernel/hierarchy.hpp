// The rules by which lines move between L2s, the LLC, devices, other sockets and memory.
// docs/model.md states them in words, and tests/support/reference_model.py in plain Python.
#pragma once

#include <deque>

#include "models/kernel/private_run.hpp"

namespace waylab {

class Hierarchy {
 public:
  Hierarchy(const Geometry& geometry, unsigned sockets, uint64_t seed)
      : geometry_(geometry), slice_shift_(lowest_bit(geometry.slice_sets)), coupled_(sockets > 1) {
    for (unsigned index = 0; index < sockets; ++index)
      sockets_.emplace_back(geometry, seed + index);
  }

  Hierarchy(const Hierarchy&) = delete;  // requesters point into it

  const Geometry& geometry() const { return geometry_; }
  std::deque<Socket>& sockets() { return sockets_; }

  void set_mask(unsigned socket, unsigned service_class, WayBits mask) {
    std::vector<WayBits>& masks = sockets_.at(socket).class_masks;
    const WayBits all = sockets_[socket].llc.all_ways();
    if (mask & ~all) throw std::invalid_argument("mask is wider than the cache");
    if (masks.size() <= service_class) masks.resize(service_class + 1, all);
    masks[service_class] = mask;
  }

  Requester device(unsigned socket, unsigned service_class, Owner owner) {
    if (sockets_.at(socket).class_masks.size() <= service_class)
      set_mask(socket, service_class, sockets_[socket].llc.all_ways());
    return {&sockets_[socket], nullptr, 0,
            service_class,     owner,   decltype(Requester::slice_events)(geometry_.slices)};
  }

  Requester thread(unsigned socket, unsigned core, unsigned service_class, Owner owner) {
    Requester requester = device(socket, service_class, owner);
    std::unique_ptr<PrivateCache>& l2 = requester.socket->l2s.at(core);
    if (!l2) l2 = std::make_unique<PrivateCache>(geometry_.l2_sets, geometry_.l2_ways);
    requester.socket->cores = std::max(requester.socket->cores, core + 1);
    requester.l2 = l2.get();
    requester.core = core;
    return requester;
  }

  template <class Isa>
  Source perform(Requester& who, Operation operation, Line line) {
    if (operation <= Operation::prefetch)
      return access<Isa>(who, line, operation == Operation::store);
    if (operation == Operation::dma_write) return dma_write<Isa>(who, line);
    if (operation == Operation::dma_read) return dma_read<Isa>(who, line);
    if (operation == Operation::none) return Source::nowhere;
    if (operation == Operation::private_flush) return flush_private<Isa>(who);
    const bool was_dirty = purge<Isa>(who, line);
    if (was_dirty || operation == Operation::non_temporal_store) count_memory(who, kMemoryWrite);
    return Source::memory;
  }

  // For callers with many call sites, each of which would otherwise inline the whole kernel.
  [[gnu::noinline]] Source perform_one(Requester& who, Operation operation, Line line) {
    return with_best_isa([&](auto isa) { return perform<decltype(isa)>(who, operation, line); });
  }

  // The same as performing each in turn, but faster. `plain` promises loads and stores of private
  // lines. kLookahead requests past the last are read, but only to prefetch.
  template <class Isa>
  void perform_all(Requester& who, Request* first, Request* end, bool plain) {
    if (plain && PrivateRun::suits(geometry_))
      return PrivateRun(who, slice_shift_).perform<Isa>(first, end, [&](auto leaver) {
        retire_one(who, leaver);
      });
    for (Request* request = first; request < end; ++request) {
      __builtin_prefetch(who.socket->llc.tags(request[kLookahead].line.home));
      request->source = perform<Isa>(who, request->operation, request->line);
    }
  }

 private:
  [[gnu::noinline]] void retire_one(Requester& who, PrivateCache::Leaver leaver) {
    retire<Portable>(who, leaver);
  }

  struct Fetched {
    Source source;
    bool dirty;
  };

  // An inclusive LLC must find the L2 copy of any line that it evicts.
  bool listed(Line line) const { return line.shared() || geometry_.inclusive; }

  void count(Requester& who, Line line, Event event) {
    who.events[event] += who.weight;
    who.slice_events[line.home >> slice_shift_][event] += who.weight;
    who.stripe_events[line.home % kStripes][event] += who.weight;
  }

  static void count_memory(Requester& who, Event event) {
    who.events[event] += who.weight;
    who.socket->memory_lines += who.weight;
  }

  template <class Isa>
  Source access(Requester& who, Line line, bool write) {
    Socket& socket = *who.socket;
    if (const WayBits way = who.l2->find<Isa>(line)) {
      who.l2->touch<Isa>(line, way).dirty |= write;
      if (write && line.shared()) hold<Isa>(who, line, socket.holders(line), true);
      return Source::l2;
    }
    const CoreBits others = line.shared() ? socket.holders(line) : 0;
    const Fetched fetched = fetch<Isa>(who, line, write, others);
    count(who, line, fetched.source <= Source::peer_l2 ? kLlcHit : kLlcMiss);
    if (listed(line)) hold<Isa>(who, line, others, write);
    const auto leaver = who.l2->fill<Isa>(line, who.owner, write || fetched.dirty);
    if (leaver.tag) retire<Isa>(who, leaver);
    return fetched.source;
  }

  // Lists the requester as a holder: the only one, if it writes.
  template <class Isa>
  void hold(Requester& who, Line line, CoreBits holders, bool write) {
    if (write) who.socket->remove_copies<Isa>(line, holders, who.core);
    who.socket->set_holders(line, (write ? 0 : holders) | Socket::bit_of(who.core));
  }

  template <class Isa>
  Fetched fetch(Requester& who, Line line, bool write, CoreBits others) {
    WayCache& llc = who.socket->llc;
    if (const WayBits way = llc.find<Isa>(line.home, line.tag)) {
      if (geometry_.inclusive) {
        llc.touch<Isa>(line.home, way);
        return {Source::llc, false};
      }
      const bool consumes_io = line.shared() && !write && llc.from_device(line.home) & way;
      if (consumes_io && keeps_io_line(*who.socket)) return {Source::llc, false};
      const bool dirty = llc.remove(line.home, way);
      if (!consumes_io || !geometry_.consumed_io_ways) return {Source::llc, dirty};
      fill<Isa>(who, line.home, geometry_.consumed_io_ways, {line.tag, who.owner, dirty});
      return {Source::llc, false};
    }
    if (others) return {Source::peer_l2, false};
    const Socket::Removed remote = take_from_other_sockets<Isa>(who, line);
    if (!remote.found) count_memory(who, kMemoryRead);
    if (geometry_.inclusive) fill<Isa>(who, line.home, who.mask(), {line.tag, who.owner, false});
    return {remote.found ? Source::other_socket : Source::memory, remote.dirty};
  }

  bool keeps_io_line(Socket& socket) const {
    const bool keeps = (socket.kept_io_due += geometry_.kept_io_share) >= 1;
    socket.kept_io_due -= keeps;
    return keeps;
  }

  // What becomes of a line that an L2 has pushed out.
  template <class Isa>
  void retire(Requester& who, PrivateCache::Leaver leaver) {
    Socket& socket = *who.socket;
    const Line line = leaver.line();
    bool dirty = leaver.resident.dirty;
    if (listed(line)) {
      const CoreBits others = socket.holders_without<Isa>(who.core, line);
      socket.set_holders(line, others);
      const WayBits way = socket.llc.find<Isa>(line.home, line.tag);
      if (geometry_.inclusive) {
        socket.llc.state(line.home).dirty |= dirty ? way : 0;
        return;
      }
      if (others) {
        if (dirty) socket.make_one_copy_dirty<Isa>(line, others);
        return;
      }
      if (!dirty && socket.llc.from_device(line.home) & way) return;  // the LLC kept it
      if (way) dirty |= socket.llc.remove(line.home, way);
    }
    fill<Isa>(who, line.home, who.mask(), {line.tag, leaver.resident.owner, dirty});
  }

  template <class Isa>
  void fill(Requester& who, uint32_t home, WayBits allowed, WayCache::Arrival arrival) {
    Evicted evicted = who.socket->llc.fill<Isa>(home, allowed, arrival);
    if (!evicted.tag) return;
    if (geometry_.inclusive)
      evicted.dirty |= who.socket->remove_from_l2s<Isa>({evicted.tag, home}).dirty;
    if (evicted.dirty) count_memory(who, kMemoryWrite);
    who.count_eviction(evicted.owner);
  }

  // A line lives on one socket at a time.
  template <class Isa>
  Socket::Removed take_from_other_sockets(Requester& who, Line line) {
    if (!coupled_ || !line.shared()) return {};
    for (Socket& socket : sockets_) {
      if (&socket == who.socket) continue;
      if (const auto removed = socket.remove_everywhere<Isa>(line); removed.found) return removed;
    }
    return {};
  }

  template <class Isa>
  Source dma_write(Requester& who, Line line) {
    WayCache& llc = who.socket->llc;
    if (!who.mask()) {
      purge<Isa>(who, line);
      count(who, line, kDmaWriteMiss);
      count_memory(who, kMemoryWrite);
      return Source::memory;
    }
    const bool was_in_l2 = who.socket->remove_from_l2s<Isa>(line).found;
    const WayBits way = llc.find<Isa>(line.home, line.tag);
    if (way) {
      llc.touch<Isa>(line.home, way);
      llc.state(line.home).dirty |= way;
      llc.from_device(line.home) |= way;
      llc.owners(line.home)[lowest_bit(way)] = who.owner;
    } else {
      take_from_other_sockets<Isa>(who, line);
      fill<Isa>(who, line.home, who.mask(),
                {line.tag, who.owner, true, true, geometry_.bimodal_device_fills});
    }
    count(who, line, way || was_in_l2 ? kDmaWriteHit : kDmaWriteMiss);
    return way ? Source::llc : was_in_l2 ? Source::peer_l2 : Source::memory;
  }

  template <class Isa>
  Source dma_read(Requester& who, Line line) {
    const bool in_llc = who.socket->llc.find<Isa>(line.home, line.tag);
    if (in_llc || who.socket->holders(line)) {
      count(who, line, kDmaReadHit);
      return in_llc ? Source::llc : Source::peer_l2;
    }
    count(who, line, kDmaReadMiss);
    if (coupled_)
      for (Socket& socket : sockets_)
        if (socket.holds<Isa>(line)) return Source::other_socket;
    count_memory(who, kMemoryRead);
    return Source::memory;
  }

  // Removes the line from every cache of the machine. True if a copy was dirty.
  template <class Isa>
  bool purge(Requester& who, Line line) {
    bool dirty = who.socket->remove_everywhere<Isa>(line).dirty;
    dirty |= take_from_other_sockets<Isa>(who, line).dirty;
    if (const WayBits way = who.l2 ? who.l2->find<Isa>(line) : 0)  // not in the directory
      dirty |= who.l2->remove(who.l2->set_of(line), lowest_bit(way)).resident.dirty;
    return dirty;
  }

  template <class Isa>
  Source flush_private(Requester& who) {
    PrivateCache& l2 = *who.l2;
    for (uint32_t set = 0; set < l2.sets(); ++set)
      for (unsigned way = 0; way < l2.ways(); ++way)
        if (const Tag tag = l2.tags(set)[way])
          if (purge<Isa>(who, {tag, l2.resident(set, way).home})) count_memory(who, kMemoryWrite);
    return Source::memory;
  }

  Geometry geometry_;
  unsigned slice_shift_;
  bool coupled_;
  std::deque<Socket> sockets_;
};

}  // namespace waylab
