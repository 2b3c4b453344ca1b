// All the caches of some L3 domains, and who may act on them. protocol.hpp has their rules.
#pragma once

#include <deque>

#include "models/kernel/l3_domain.hpp"

namespace waylab {

class Hierarchy {
 public:
  Hierarchy(const Geometry& geometry, unsigned domains, uint64_t seed)
      : geometry_(geometry), domain_count_(domains) {
    for (unsigned index = 0; index < domains; ++index)
      domains_.emplace_back(geometry, seed + index);
  }

  Hierarchy(const Hierarchy&) = delete;  // requesters point into it

  const Geometry& geometry() const { return geometry_; }
  std::deque<L3Domain>& domains() { return domains_; }
  unsigned domain_count() const { return domain_count_; }
  size_t owners() const { return owners_; }

  // Notes that the requester's domain is about to hold a shared line.
  void note_use(const Requester& who, Line line) {
    if (domain_count_ > 1) users_.note(line, who.domain_number);
  }

  // Visits those that may hold a shared line.
  template <class Visit>
  void each_other_domain(const Requester& who, Line line, Visit visit) {
    if (domain_count_ == 1) return;
    SnoopFilter::each_of(users_.users(line), domain_count_, [&](unsigned number) {
      if (number != who.domain_number) visit(domains_[number]);
    });
  }

  void set_mask(unsigned domain, unsigned service_class, WayBits mask) {
    std::vector<WayBits>& masks = domains_.at(domain).class_masks;
    const WayBits all = domains_[domain].llc.all_ways();
    if (mask & ~all) throw std::invalid_argument("mask is wider than the cache");
    if (masks.size() <= service_class) masks.resize(service_class + 1, all);
    masks[service_class] = mask;
  }

  Requester device(unsigned domain, unsigned service_class, Owner owner) {
    L3Domain& here = domains_.at(domain);
    if (here.class_masks.size() <= service_class)
      set_mask(domain, service_class, here.llc.all_ways());
    owners_ = std::max<size_t>(owners_, owner + 1);
    for (L3Domain& each : domains_) each.held_lines.resize(owners_);
    Requester requester{&here, domain, nullptr, 0, service_class, owner, {}};
    requester.slice_events.resize(geometry_.slices);
    return requester;
  }

  Requester thread(unsigned domain, unsigned core, unsigned service_class, Owner owner) {
    Requester requester = device(domain, service_class, owner);
    std::unique_ptr<PrivateCache>& l2 = requester.domain->l2s.at(core);
    if (!l2) l2 = std::make_unique<PrivateCache>(geometry_.l2_sets, geometry_.l2_ways);
    requester.domain->cores = std::max(requester.domain->cores, core + 1);
    requester.l2 = l2.get();
    requester.core = core;
    return requester;
  }

  // Performs up to kMostRequests in turn, and gives each its source.
  void perform_all(Requester& who, Request* first, Request* end);

  // The same, but faster, for a core's loads, stores and page walks only. kLookahead requests past
  // the last are read, but only to prefetch.
  void perform_accesses(Requester& who, Request* first, Request* end, bool are_shared);

  Source perform(Requester& who, Operation operation, Line line) {
    Request request{line, operation, 0, 0, Source::nowhere};
    perform_all(who, &request, &request + 1);
    return request.source;
  }

 private:
  Geometry geometry_;
  unsigned domain_count_;
  std::deque<L3Domain> domains_;
  size_t owners_ = 0;
  SnoopFilter users_;
};

}  // namespace waylab
