// The rules by which lines move between L2s, the LLC, devices, other L3 domains and memory.
// docs/model.md states them in words, and tests/support/reference_model.py in plain Python.
#pragma once

#include "models/kernel/hierarchy.hpp"

namespace waylab {

// Who may have a hand in some lines. `own_cores` are those of one L3 domain, and no device.
enum class Users { one_core, own_cores, any };

// What is known of a run of requests when compiling. The rules that cannot apply then drop out.
template <Users kTheirUsers, bool kIsInclusive, size_t kStride>
struct Lines {
  static constexpr Users kUsers = kTheirUsers;
  static constexpr bool kPrivate = kUsers == Users::one_core, kInclusive = kIsInclusive;
  static constexpr size_t kLlcStride = kStride;  // 0 if nothing is known of the LLC
};
using AnyLines = Lines<Users::any, false, 0>;

// It lasts for one run of one requester's requests.
template <class Isa, class Rule, class Known>
class Protocol {
 public:
  using Entry = PrivateCache::Entry;

  Protocol(Hierarchy& caches, Requester& who)
      : llc(who.domain->llc),
        caches_(caches),
        geometry_(caches.geometry()),
        who_(who),
        domain_(*who.domain),
        mask_(domain_.class_masks[who.service_class]),
        slice_shift_(lowest_bit(geometry_.slice_sets)),
        owner_(who.owner),
        weight_(who.weight),
        slice_events_(who.slice_events.data()),
        held_lines_(domain_.held_lines.data()),
        last_readers_(domain_.last_readers.data()) {
    if (who.evicted_by_owner.size() < caches.owners()) who.evicted_by_owner.resize(caches.owners());
    evicted_by_owner_ = who.evicted_by_owner.data();
  }

  ~Protocol() {
    held_lines_[owner_] += own_lines_;
    who_.memory_reads += memory_reads_ * weight_;
    who_.memory_writes += memory_writes_ * weight_;
    domain_.memory_lines += (memory_reads_ + memory_writes_) * weight_;
  }

  Source perform(Operation operation, Line line) {
    if (operation <= Operation::page_walk) return access(L2<Isa>(*who_.l2), line, operation);
    if (operation == Operation::dma_write) return dma_write(line);
    if (operation == Operation::dma_read) return dma_read(line);
    if (operation == Operation::none) return Source::nowhere;
    if (operation == Operation::private_flush)
      who_.l2->each_line([&](Line held, const Entry&) { memory_writes_ += purge(held); });
    else
      memory_writes_ += purge(line) || operation == Operation::non_temporal_store;
    return Source::memory;
  }

  template <class OwnL2>
  Source access(const OwnL2& l2, Line line, Operation operation) {
    const bool writes = operation == Operation::store;
    if (const WayBits way = l2.find(line)) {
      Entry& entry = l2.touch(line, way);
      if (writes) overwrite(entry, line);
      return Source::l2;
    }
    const Fetched fetched = fetch(line, operation);
    const auto [leaver, entry] = l2.replace_oldest(line);
    hand_over(*entry, leaver, fetched.dirty);
    return fetched.source;
  }

  // A store that hits in L2.
  void overwrite(Entry& entry, Line line) {
    entry.dirty = true;
    if (is_shared(line)) invalidate_others(line, true);
  }

  struct Fetched {
    Source source;
    unsigned dirty;  // as it reaches L2; two bytes would be packed into one register, which is slow
  };

  // Brings a line that the requester's L2 lacks. A caller may know that no peer has it.
  Fetched fetch(Line line, Operation operation, bool may_be_in_peer = true) {
    const bool writes = operation == Operation::store;
    const bool in_peer = may_be_in_peer && is_in_peer(line);
    const WayBits way = llc.find(line.home, line.tag);
    const bool missed = !way && !in_peer;
    events_of(line)[kLlcHit + missed] += weights_[operation != Operation::page_walk];
    Fetched fetched{Source::peer_l2, false};
    if (is_plain_victim_cache()) {  // the two cases below, with no branch to guess
      memory_reads_ += missed;
      if (Known::kPrivate)
        own_lines_ -= !missed;  // a private line is its reader's
      else
        held_lines_[llc.any_owner(line.home, way)] -= way != 0;
      static constexpr Source kSources[] = {Source::llc, Source::memory, Source::peer_l2};
      fetched = {kSources[missed + 2 * (in_peer && !way)], llc.remove(line.home, way)};
    } else if (way) {
      fetched = {Source::llc, read_from_llc(line, way, writes)};
    } else if (missed) {
      fetched = read_from_outside(line);
    }
    if (is_shared(line)) domain_.readers.note(line, who_.core);
    if (is_shared(line) && writes) invalidate_others(line, in_peer);
    return {fetched.source, fetched.dirty | writes};
  }

  // Gives an entry of L2 to a line that was fetched, and retires the one that had it.
  void hand_over(Entry& entry, Line leaver, bool dirty, bool may_be_in_peer = true) {
    const Owner leavers_owner = std::exchange(entry.owner, owner_);
    const bool leaver_is_dirty = std::exchange(entry.dirty, dirty);
    if (Known::kPrivate && __builtin_expect(leaver.shared(), false))  // an earlier tenant's
      retire_shared(caches_, who_, leaver, leavers_owner, leaver_is_dirty);
    else if (leaver.tag)
      retire(leaver, leavers_owner, leaver_is_dirty, may_be_in_peer);
  }

  // What becomes of a line that L2 has pushed out.
  void retire(Line line, Owner owner, bool dirty, bool may_be_in_peer = true) {
    if (is_inclusive()) {
      if (dirty) llc.state(line.home).dirty |= llc.find(line.home, line.tag);
      return;
    }
    if (may_be_in_peer && is_in_peer(line)) {
      if (dirty) domain_.make_one_copy_dirty<Isa>(line, who_.core);
      return;
    }
    const bool may_be_in_llc = is_shared(line) && !is_plain_victim_cache();
    if (const WayBits way = may_be_in_llc ? llc.find(line.home, line.tag) : 0) {
      if (domain_.llc.from_device(line.home) & way) return;  // the LLC kept it, and it is dirty
      dirty |= remove_from_llc(domain_, line, way);
    }
    fill(line, mask_, owner, dirty);
  }

  void prefetch(Line line) const {
    llc.prefetch_for_fill(line.home);
    if (is_inclusive()) prefetch_line(last_readers_ + llc.first_way(line.home));
    if (!is_shared(line)) return;
    prefetch_line(&domain_.llc.from_device(line.home));
    domain_.readers.prefetch(line);
  }

  const Llc<Isa, Rule, Known::kLlcStride> llc;

 private:
  static bool is_shared(Line line) { return !Known::kPrivate && line.shared(); }
  bool is_in_peer(Line line) { return is_shared(line) && domain_.has_copy<Isa>(line, who_.core); }
  bool is_inclusive() const { return Known::kLlcStride ? Known::kInclusive : geometry_.inclusive; }
  // A line is then in L2s or in the LLC, and never in both.
  static constexpr bool is_plain_victim_cache() {
    return Known::kUsers != Users::any && !Known::kInclusive;
  }

  [[gnu::noinline]] static void retire_shared(Hierarchy& caches, Requester& who, Line line,
                                              Owner owner, bool dirty) {
    Protocol<Portable, Rule, AnyLines>(caches, who).retire(line, owner, dirty);
  }

  Events& events_of(Line line) {
    return slice_events_[line.home >> slice_shift_][line.home % kStripes];
  }
  void count(Line line, Event event) { events_of(line)[event] += weight_; }

  // Leaves a core that writes with the only copy.
  void invalidate_others(Line line, bool may_be_in_peer) {
    if (may_be_in_peer) domain_.remove_copies<Isa>(line, who_.core);
    if (geometry_.replicates) take_from_other_domains(line);
  }

  // Returns whether L2 gets the line dirty.
  bool read_from_llc(Line line, WayBits way, bool writes) {
    if (is_inclusive()) {
      llc.touch(line.home, way);
      last_readers_[llc.place(line.home, way)] = who_.core;
      return false;
    }
    const bool is_io = is_shared(line) && domain_.llc.from_device(line.home) & way;
    if (is_io && keeps_io_line()) return false;
    const bool dirty = remove_from_llc(domain_, line, way);
    if (!is_io || writes || !geometry_.consumed_io_ways) return dirty;
    fill(line, geometry_.consumed_io_ways, owner_, dirty);
    return false;
  }

  Fetched read_from_outside(Line line) {
    const Removed remote = geometry_.replicates ? Removed{} : take_from_other_domains(line);
    if (is_shared(line)) caches_.note_use(who_, line);
    memory_reads_ += !remote.found;
    if (is_inclusive()) last_readers_[llc.place(line.home, fill(line, mask_, owner_))] = who_.core;
    return {remote.found ? Source::other_socket : Source::memory, remote.dirty};
  }

  bool keeps_io_line() {
    const bool keeps = (domain_.kept_io_due += geometry_.kept_io_share) >= 1;
    domain_.kept_io_due -= keeps;
    return keeps;
  }

  // Returns the way that the line took.
  WayBits fill(Line line, WayBits allowed, Owner owner, bool dirty = false,
               bool is_distant = false) {
    Evicted evicted = llc.fill(line.home, allowed, {line.tag, owner, dirty, is_distant});
    if (is_shared(line) && !is_plain_victim_cache())
      domain_.llc.from_device(line.home) &= ~evicted.way;
    if (__builtin_expect(owner == owner_, true))
      ++own_lines_;
    else
      ++held_lines_[owner];
    if (!evicted.tag) return evicted.way;
    --held_lines_[evicted.owner];
    if (is_inclusive()) evicted.dirty |= invalidate_copies({evicted.tag, line.home}, evicted.way);
    memory_writes_ += evicted.dirty;
    evicted_by_owner_[evicted.owner] += weight_;
    return evicted.way;
  }

  // Of a line that has left this way of an inclusive LLC. True if a copy was dirty.
  bool invalidate_copies(Line line, WayBits llc_way) {
    if (line.shared()) return remove_from_l2s(domain_, line).dirty;
    const L2<Isa> l2(*domain_.l2s[last_readers_[llc.place(line.home, llc_way)]]);
    const WayBits way = l2.find(line);
    return way && l2.remove(line, way);
  }

  // Returns whether the line was dirty.
  static bool remove_from_llc(L3Domain& domain, Line line, WayBits way) {
    const Llc<Isa, Rule> there(domain.llc);
    --domain.held_lines[there.owner(line.home, way)];
    return there.remove(line.home, way);
  }

  static Removed remove_from_l2s(L3Domain& domain, Line line) {
    return line.shared() ? domain.remove_copies<Isa>(line) : Removed{};
  }

  static Removed remove_everywhere(L3Domain& domain, Line line) {
    const Removed copies = remove_from_l2s(domain, line);
    const WayBits way = Llc<Isa, Rule>(domain.llc).find(line.home, line.tag);
    return way ? Removed{true, remove_from_llc(domain, line, way) || copies.dirty} : copies;
  }

  Removed take_from_other_domains(Line line) {
    Removed all;
    if (is_shared(line))
      caches_.each_other_domain(who_, line, [&](L3Domain& other) {
        const Removed removed = remove_everywhere(other, line);
        all = {all.found || removed.found, all.dirty || removed.dirty};
      });
    return all;
  }

  // Removes the line from every cache of the machine. True if a copy was dirty.
  bool purge(Line line) {
    bool dirty = remove_everywhere(domain_, line).dirty;
    dirty |= take_from_other_domains(line).dirty;
    if (!who_.l2) return dirty;
    const L2<Isa> l2(*who_.l2);
    const WayBits way = l2.find(line);  // the snoop filter does not list a private line
    return (way && l2.remove(line, way)) || dirty;
  }

  // Its own, and once they are full, the borrowed ones that hold no core's line.
  WayBits ways_for_device(uint32_t set) const {
    const WayBits empty = llc.empty_ways(set);
    if (empty & mask_) return mask_;
    WayBits free = empty;
    for (WayBits left = geometry_.borrowed_io_ways & domain_.llc.from_device(set); left;
         left &= left - 1)
      if (domain_.llc.tags(set)[lowest_bit(left)] & kSharedTag) free |= lowest_of(left);
    return mask_ | (free & geometry_.borrowed_io_ways);
  }

  Source dma_write(Line line) {
    if (!mask_) {
      purge(line);
      count(line, kDmaWriteMiss);
      ++memory_writes_;
      return Source::memory;
    }
    const bool was_in_l2 = remove_from_l2s(domain_, line).found;
    take_from_other_domains(line);
    const WayBits found = llc.find(line.home, line.tag);
    WayBits way = found;
    if (found) {
      llc.touch(line.home, way);
      llc.state(line.home).dirty |= way;
      --held_lines_[std::exchange(llc.owner(line.home, way), owner_)];
      ++held_lines_[owner_];
    } else {
      caches_.note_use(who_, line);
      way = fill(line, ways_for_device(line.home), owner_, true, geometry_.bimodal_device_fills);
    }
    domain_.llc.from_device(line.home) |= way;
    domain_.has_device_lines = true;
    count(line, found || was_in_l2 ? kDmaWriteHit : kDmaWriteMiss);
    return found ? Source::llc : was_in_l2 ? Source::peer_l2 : Source::memory;
  }

  Source dma_read(Line line) {
    const bool in_llc = llc.find(line.home, line.tag);
    if (in_llc || domain_.has_copy<Isa>(line)) {
      count(line, kDmaReadHit);
      return in_llc ? Source::llc : Source::peer_l2;
    }
    count(line, kDmaReadMiss);
    bool is_remote = false;
    caches_.each_other_domain(who_, line, [&](L3Domain& other) {
      is_remote |= Llc<Isa, Rule>(other.llc).find(line.home, line.tag) || other.has_copy<Isa>(line);
    });
    memory_reads_ += !is_remote;
    return is_remote ? Source::other_socket : Source::memory;
  }

  Hierarchy& caches_;
  const Geometry& geometry_;
  Requester& who_;
  L3Domain& domain_;
  // Copies, which no store to the caches can alias.
  const WayBits mask_;
  const unsigned slice_shift_;
  const Owner owner_;
  const double weight_, weights_[2] = {0, weight_};
  std::array<Events, kStripes>* const slice_events_;
  int32_t* const held_lines_;
  uint16_t* const last_readers_;
  double* evicted_by_owner_;
  int32_t own_lines_ = 0;  // gained in the LLC; adding to their count each time would wait on it
  unsigned memory_reads_ = 0, memory_writes_ = 0;
};

}  // namespace waylab
