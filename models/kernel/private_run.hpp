// The commonest case, written out for speed: a core's loads and stores of its own lines, under a
// victim LLC with two-bit ages. A test holds it to the general rules in hierarchy.hpp.
//
// The host overlaps only a few turns of a loop, so each loop here is short, and branches on a hit
// instead of computing both outcomes: a predicted branch ends a chain of dependent instructions.
#pragma once

#include "models/kernel/socket.hpp"

namespace waylab {

struct Request {
  Line line;
  Operation operation;
  uint8_t pace;   // the caller's
  Source source;  // the answer
};

constexpr size_t kMostRequests = 256;
constexpr size_t kLookahead = 6;  // how early the host fetches sets; more would thrash its TLB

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
    Unsettled* last =
        who_.l2->ways() > 16 ? visit_l2<Isa, true>(first, end) : visit_l2<Isa, false>(first, end);
    std::fill_n(last, kLookahead, Unsettled{});
    WayCache::Sets sets = who_.socket->llc.sets();
    if (sets.stride == 16)
      visit_llc<Isa>({sets.words, sets.owners, 16}, last, retire_shared);  // a constant is faster
    else
      visit_llc<Isa>(sets, last, retire_shared);
  }

 private:
  // A miss in L2, or a store. The resident's owner and dirty bit are still the leaver's.
  struct Unsettled {
    Line line, leaver;  // the same, on a hit
    PrivateCache::Resident* resident;
    Request* request;
  };

  struct Outcomes {
    uint32_t hits, misses;
  };

  template <class Isa, bool kWide>
  Unsettled* visit_l2(Request* request, Request* end) {
    const PrivateCache::View<Isa, kWide> l2(*who_.l2);
    const int8_t oldest_rank = who_.l2->ways() - 1;
    Unsettled* last = unsettled_.data();
    for (; request < end; ++request) {
      const Line line = request->line;
      const auto set = l2[line];
      __builtin_prefetch(l2[request[kLookahead / 2].line].tags);
      if (const WayBits found = set.find(line.tag)) {
        const unsigned way = lowest_bit(found);
        Isa::make_newest(set.ranks, set.ranks.of[way]);
        request->source = Source::l2;
        *last = {line, line, set.residents + way, request};
        last += request->operation == Operation::store;
        continue;
      }
      const size_t way = lowest_bit(Isa::ranked(set.ranks, oldest_rank));
      Isa::make_newest(set.ranks, oldest_rank);
      last->line = line;
      last->leaver.tag = std::exchange(set.tags[way], line.tag);
      last->resident = set.residents + way;
      last->leaver.home = std::exchange(set.residents[way].home, line.home);
      last++->request = request;
    }
    return last;
  }

  template <class Isa, class Retire>
  void visit_llc(const WayCache::Sets sets, const Unsettled* last, Retire retire_shared) {
    const WayBits all_ways = who_.socket->llc.all_ways(), allowed = who_.mask();
    const unsigned slice_shift = slice_shift_;
    std::fill_n(by_slice_.begin(), who_.slice_events.size(), Outcomes{});
    const Owner owner = who_.owner;
    Owner* victim = victims_.data();
    for (const Unsettled* next = unsettled_.data(); next < last; ++next) {
      __builtin_prefetch(sets[next[kLookahead].line.home].tags);
      __builtin_prefetch(sets[next[kLookahead].leaver.home].tags);
      __builtin_prefetch(sets[next[kLookahead].leaver.home].owners);
      const Line line = next->line, leaver = next->leaver;
      PrivateCache::Resident& resident = *next->resident;
      if (leaver.tag == line.tag) {
        resident.dirty = true;
        continue;
      }
      bool dirty = next->request->operation == Operation::store;
      if (const WayBits way = Isa::match16(sets[line.home].tags, line.tag) & all_ways) {
        dirty |= sets[line.home].remove(way);
        next->request->source = Source::llc;
        ++by_slice_[line.home >> slice_shift].hits;
        ++by_stripe_[line.home % kStripes].hits;
      } else {
        next->request->source = Source::memory;
        ++by_slice_[line.home >> slice_shift].misses;
        ++by_stripe_[line.home % kStripes].misses;
      }
      const WayCache::Arrival arrival{leaver.tag, std::exchange(resident.owner, owner),
                                      std::exchange(resident.dirty, dirty)};
      if (__builtin_expect(int32_t(leaver.tag) > 0, true))
        fill(sets[leaver.home], allowed, arrival, victim);
      else if (leaver.shared())
        retire_shared(
            PrivateCache::Leaver{leaver.tag, {leaver.home, arrival.owner, arrival.dirty}});
    }
    count_outcomes();
    count_evictions(victim);
  }

  // Lists the owner of a line that had to leave.
  void fill(WayCache::Set set, WayBits allowed, WayCache::Arrival arrival, Owner*& victim) {
    WayCache::State& state = set.state;
    Ages ages = state.ages;
    WayBits way = ~state.full & allowed;
    if (way) {
      state.full |= way &= -way;
      state.dirty &= ~way;
    } else {
      way = ages.oldest(allowed);
      way &= -way;
      *victim++ = set.owners[lowest_bit(way)];
    }
    ages.set_new(way, false);
    state.ages = ages;
    set.tags[lowest_bit(way)] = arrival.tag;
    set.owners[lowest_bit(way)] = arrival.owner;
    if (state.dirty | arrival.dirty) {
      write_backs_ += (state.dirty & way) != 0;
      state.dirty = (state.dirty & ~way) | way * arrival.dirty;
    }
  }

  void count_outcomes() {
    const double weight = who_.weight;
    const Outcomes* counted = by_slice_.data();
    unsigned hits = 0, misses = 0;
    for (auto& events : who_.slice_events) {
      events[kLlcHit] += counted->hits * weight;
      events[kLlcMiss] += counted->misses * weight;
      hits += counted->hits;
      misses += counted++->misses;
    }
    for (unsigned stripe = 0; stripe < kStripes; ++stripe) {
      who_.stripe_events[stripe][kLlcHit] += by_stripe_[stripe].hits * weight;
      who_.stripe_events[stripe][kLlcMiss] += by_stripe_[stripe].misses * weight;
    }
    who_.events[kLlcHit] += hits * weight;
    who_.events[kLlcMiss] += misses * weight;
    who_.events[kMemoryRead] += misses * weight;
    who_.events[kMemoryWrite] += write_backs_ * weight;
    who_.socket->memory_lines += (misses + write_backs_) * weight;
  }

  // Most victims are the requester's own, and adding to one sum in memory would wait on itself.
  void count_evictions(Owner* end) {
    Owner* others = victims_.data();
    for (const Owner* victim = victims_.data(); victim < end; ++victim)
      others += (*others = *victim) != who_.owner;
    if (others < end) who_.count_eviction(who_.owner, end - others);
    while (others > victims_.data()) who_.count_eviction(*--others);
  }

  Requester& who_;
  unsigned slice_shift_;
  std::array<Unsettled, kMostRequests + kLookahead> unsettled_;
  std::array<Owner, kMostRequests> victims_;
  std::array<Outcomes, kMaxSlices> by_slice_;
  std::array<Outcomes, kStripes> by_stripe_{};
  unsigned write_backs_ = 0;
};

}  // namespace waylab
