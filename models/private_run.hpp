// The commonest case, written out for speed: a core's loads and stores of its own lines, under a
// victim LLC with two-bit ages. A test holds it to the general rules in hierarchy.hpp.
#pragma once

#include "models/socket.hpp"

namespace waylab {

struct Request {
  Line line;
  Operation operation;
  uint8_t pace;   // the caller's
  Source source;  // the answer
  PrivateCache::Claim claim;
};

constexpr size_t kMostRequests = 256;
constexpr size_t kLookahead = 16;  // how early the host fetches a request's sets

// Nothing in such an LLC reaches back to a private line in L2, so L2 can take the whole run first.
// That tells which of the LLC's sets the host should fetch.
class PrivateRun {
 public:
  static bool suits(const Geometry& geometry) {
    return !geometry.inclusive && geometry.replacement == Replacement::srrip &&
           geometry.llc_ways <= 16;
  }

  PrivateRun(Requester& who, unsigned slice_shift) : who_(who), slice_shift_(slice_shift) {}

  // A shared line that leaves L2, as one of an earlier tenant's may, goes to `retire_shared`.
  template <class Isa, class Retire>
  void perform(Request* first, Request* end, Retire retire_shared) {
    Request** last =
        who_.l2->ways() > 16 ? visit_l2<Isa, true>(first, end) : visit_l2<Isa, false>(first, end);
    std::fill_n(last, kLookahead, first);
    visit_llc<Isa>(last, retire_shared);
  }

 private:
  template <class Isa, bool kWide>
  Request** visit_l2(Request* request, Request* end) {
    const PrivateCache::Claimer<Isa, kWide> claim(*who_.l2);
    Request** last = unsettled_.data();
    for (; request < end; ++request) {
      const Line line = request->line;
      const PrivateCache::Claim claimed = request->claim = claim(line);
      request->source = Source::l2;
      *last = request;
      last += (claimed.previous.tag != line.tag) | (request->operation == Operation::store);
    }
    return last;
  }

  template <class Isa, class Retire>
  void visit_llc(Request** last, Retire retire_shared) {
    const WayCache::Sets sets = who_.socket->llc.sets();
    const WayBits all_ways = who_.socket->llc.all_ways(), allowed = who_.mask();
    const auto slice_events = who_.socket->slice_events.data();
    const double weight = who_.weight;
    const Owner owner = who_.owner;
    unsigned hits = 0, misses = 0, write_backs = 0;
    for (Request** next = unsettled_.data(); next < last; ++next) {
      __builtin_prefetch(sets[next[kLookahead]->line.home].tags);
      __builtin_prefetch(sets[next[kLookahead]->claim.previous.home].tags);
      __builtin_prefetch(sets[next[kLookahead]->claim.previous.home].owners);
      Request& request = **next;
      const Line line = request.line, leaver = request.claim.previous;
      PrivateCache::Resident& resident = *request.claim.resident;
      if (leaver.tag == line.tag) {
        resident.dirty = true;
        continue;
      }
      bool dirty = request.operation == Operation::store;
      if (const WayBits way = Isa::match16(sets[line.home].tags, line.tag) & all_ways) {
        dirty |= sets[line.home].remove(way);
        request.source = Source::llc;
        slice_events[line.home >> slice_shift_][kLlcHit] += weight;
        ++hits;
      } else {
        request.source = Source::memory;
        slice_events[line.home >> slice_shift_][kLlcMiss] += weight;
        ++misses;
      }
      const WayCache::Arrival arrival{leaver.tag, std::exchange(resident.owner, owner),
                                      std::exchange(resident.dirty, dirty)};
      if (__builtin_expect(int32_t(leaver.tag) > 0, true))
        write_backs += fill<Isa>(sets[leaver.home], allowed, arrival);
      else if (leaver.shared())
        retire_shared(
            PrivateCache::Leaver{leaver.tag, {leaver.home, arrival.owner, arrival.dirty}});
    }
    count(hits, misses, write_backs);
  }

  // Returns whether a dirty line had to leave.
  template <class Isa>
  bool fill(WayCache::Set set, WayBits allowed, WayCache::Arrival arrival) {
    if (const WayBits empty = Isa::match16(set.tags, 0) & allowed) {
      set.put(lowest_bit(empty), arrival);
      set.state.ages.set_new(WayBits{1} << lowest_bit(empty), false);
      return false;
    }
    Ages ages = set.state.ages;
    const unsigned way = lowest_bit(ages.oldest(allowed));
    ages.set_new(WayBits{1} << way, false);
    set.state.ages = ages;
    const Evicted evicted = set.put(way, arrival);
    who_.count_eviction(evicted.owner);
    return evicted.dirty;
  }

  void count(unsigned hits, unsigned misses, unsigned write_backs) {
    who_.events[kLlcHit] += hits * who_.weight;
    who_.events[kLlcMiss] += misses * who_.weight;
    who_.events[kMemoryRead] += misses * who_.weight;
    who_.events[kMemoryWrite] += write_backs * who_.weight;
    who_.socket->memory_lines += (misses + write_backs) * who_.weight;
  }

  Requester& who_;
  unsigned slice_shift_;
  std::array<Request*, kMostRequests + kLookahead> unsettled_;  // L2's misses, and stores
};

}  // namespace waylab
