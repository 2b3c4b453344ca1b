// All the caches of some L3 domains, and who may act on them. protocol.hpp has their rules.
#pragma once

#include <deque>

#include "models/kernel/l3_domain.hpp"

namespace waylab {

class Hierarchy {
 public:
  Hierarchy(const Geometry& geometry, unsigned domains, uint64_t seed) : geometry_(geometry) {
    for (unsigned index = 0; index < domains; ++index)
      domains_.emplace_back(geometry, seed + index);
  }

  Hierarchy(const Hierarchy&) = delete;  // requesters point into it

  const Geometry& geometry() const { return geometry_; }
  std::deque<L3Domain>& domains() { return domains_; }
  size_t owners() const { return owners_; }
  // Whether a line may be in another domain: a device has written there, or cores are in both.
  bool is_coupled() const { return is_coupled_; }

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
    is_coupled_ |= last_used_ && last_used_ != &here;
    last_used_ = &here;
    Requester requester{&here, nullptr, 0, service_class, owner, {}};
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

  // The same, but faster, for loads, stores and page walks of private lines only. kLookahead
  // requests past the last are read, but only to prefetch.
  void perform_private(Requester& who, Request* first, Request* end);

  Source perform(Requester& who, Operation operation, Line line) {
    Request request{line, operation, 0, 0, Source::nowhere};
    perform_all(who, &request, &request + 1);
    return request.source;
  }

 private:
  Geometry geometry_;
  std::deque<L3Domain> domains_;
  size_t owners_ = 0;
  const L3Domain* last_used_ = nullptr;
  bool is_coupled_ = false;
};

}  // namespace waylab
