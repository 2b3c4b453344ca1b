// The loops that apply the protocol to a run of requests, compiled for each replacement rule.
//
// They are bound by the host's memory, so each tells it early which sets it will need.
#include "models/kernel/protocol.hpp"

namespace waylab {
namespace {

// The host's L1 cannot hold the LLC sets of a whole run, so they are asked for again so much early.
constexpr unsigned kFillsAhead = 8;

// A miss in L2, or a store that hit.
struct Unsettled {
  Line line, leaver;  // the same, on a hit
  PrivateCache::Entry* entry;
  Request* request;
  bool in_peers;  // false if no other L2 has either line
};

// Calls body(L2), compiled for the cache's lanes.
template <class Isa, class Body>
auto with_l2(Isa, PrivateCache& cache, Body body) {
  if (cache.lanes() == 8) return body(L2<Isa, 8>(cache));
  return cache.lanes() == 16 ? body(L2<Isa, 16>(cache)) : body(L2<Isa, 32>(cache));
}

// It asks the host for the LLC's sets as it goes, so they have come by the time that they are used.
template <class OwnL2, class OwnLlc>
Unsettled* visit_l2(const OwnL2 l2, const OwnLlc llc, Request* request, Request* end,
                    Unsettled* last) {
  for (const Request* coming = request; coming < std::min(end, request + kLookahead); ++coming)
    l2.prefetch(coming->line);
  for (; request < end; ++request) {
    const Line line = request->line;
    l2.prefetch(request[kLookahead].line);
    if (const WayBits way = l2.find(line)) {
      *last = {line, line, &l2.touch(line, way), request, false};
      request->source = Source::l2;
      last += request->operation == Operation::store;
    } else {
      const auto [leaver, entry] = l2.replace_oldest(line);
      *last++ = {line, leaver, entry, request, false};
      llc.prefetch_tags(line.home);
      llc.prefetch_for_fill(leaver.home);
    }
  }
  return last;
}

// Peers only lose lines during the run. Searched one by one, their sets reach the host together.
void search_peers(const Requester& who, Unsettled* first, Unsettled* last) {
  L3Domain& domain = *who.domain;
  uint64_t users = 0;
  for (const Unsettled* next = first; next < last && users != domain.readers.all_users(); ++next)
    users |= domain.readers.users(next->line) | domain.readers.users(next->leaver);
  if (domain.has_device_lines)
    for (const Unsettled* next = first; next < last; ++next) {
      prefetch_line(&domain.llc.from_device(next->line.home));
      prefetch_line(&domain.llc.from_device(next->leaver.home));
    }
  with_best_isa([&](auto isa) {
    domain.each_peer(users, who.core, [&](PrivateCache& peer) {
      with_l2(isa, peer, [=](const auto l2) {
        for (Unsettled* next = first; next < last; ++next)
          next->in_peers |= l2.has_either(next->line, next->leaver.tag);
      });
    });
  });
}

template <class Rule, class Known>
void visit_victim_llc(Hierarchy& caches, Requester& who, Unsettled* first, Unsettled* last) {
  with_best_isa([&](auto isa) {
    Protocol<decltype(isa), Rule, Known> protocol(caches, who);
    for (const Unsettled *next = first, *const end = last; next < end; ++next) {
      const Unsettled& soon = next[kFillsAhead];
      protocol.llc.prefetch_for_fill(soon.leaver.home);
      Known::kPrivate ? protocol.llc.prefetch_tags(soon.line.home)
                      : protocol.llc.prefetch_for_fill(soon.line.home);
      if (next->leaver.tag == next->line.tag) {
        protocol.overwrite(*next->entry, next->line);
        continue;
      }
      const auto fetched = protocol.fetch(next->line, next->request->operation, next->in_peers);
      next->request->source = fetched.source;
      protocol.hand_over(*next->entry, next->leaver, fetched.dirty, next->in_peers);
    }
  });
}

// Nothing in a victim LLC reaches back to the L2 that asks, so L2 can take the whole run first.
// That tells which lines will leave it, and so which of the LLC's sets they will fill.
template <class Rule, class Known>
void perform_with_victim_llc(Hierarchy& caches, Requester& who, Request* first, Request* end) {
  std::array<Unsettled, kMostRequests + kFillsAhead> unsettled;
  Unsettled* last = with_best_isa([&](auto isa) {
    const Llc<decltype(isa), Rule, Known::kLlcStride> llc(who.domain->llc);
    return with_l2(isa, *who.l2,
                   [&](const auto l2) { return visit_l2(l2, llc, first, end, unsettled.data()); });
  });
  std::fill_n(last, kFillsAhead, Unsettled{});  // which are read only to prefetch
  if (!Known::kPrivate) search_peers(who, unsettled.data(), last);
  visit_victim_llc<Rule, Known>(caches, who, unsettled.data(), last);
}

template <class Rule, class Known>
void perform_with_inclusive_llc(Hierarchy& caches, Requester& who, Request* first, Request* end) {
  with_best_isa([&](auto isa) {
    with_l2(isa, *who.l2, [&](const auto l2) {
      Protocol<decltype(isa), Rule, Known> protocol(caches, who);
      for (const Request* coming = first; coming < std::min(end, first + kLookahead); ++coming)
        protocol.prefetch(coming->line);
      for (Request *request = first, *const last = end; request < last; ++request) {
        protocol.prefetch(request[kLookahead].line);
        request->source = protocol.access(l2, request->line, request->operation);
      }
    });
  });
}

template <class Rule, size_t kStride>
void perform_run(Hierarchy& caches, Requester& who, Request* first, Request* end, bool are_shared) {
  if (caches.geometry().inclusive)
    perform_with_inclusive_llc<Rule, Lines<Users::one_core, true, kStride>>(caches, who, first,
                                                                            end);
  else if (!are_shared)
    perform_with_victim_llc<Rule, Lines<Users::one_core, false, kStride>>(caches, who, first, end);
  else if (caches.domain_count() == 1 && !who.domain->has_device_lines)
    perform_with_victim_llc<Rule, Lines<Users::own_cores, false, kStride>>(caches, who, first, end);
  else
    perform_with_victim_llc<Rule, Lines<Users::any, false, kStride>>(caches, who, first, end);
}

template <class Rule>
void perform_any_run(Hierarchy& caches, Requester& who, Request* first, Request* end) {
  with_best_isa([&](auto isa) {
    Protocol<decltype(isa), Rule, AnyLines> protocol(caches, who);
    for (Request *request = first, *coming = first; request < end; ++request) {
      for (; coming < std::min(end, request + kLookahead); ++coming)
        protocol.prefetch(coming->line);
      request->source = protocol.perform(request->operation, request->line);
    }
  });
}

}  // namespace

void Hierarchy::perform_all(Requester& who, Request* first, Request* end) {
  const auto perform = [&](auto& rule) {
    perform_any_run<std::decay_t<decltype(rule)>>(*this, who, first, end);
  };
  std::visit(perform, who.domain->llc.rule);
}

void Hierarchy::perform_accesses(Requester& who, Request* first, Request* end, bool are_shared) {
  if (are_shared && geometry_.inclusive) return perform_all(who, first, end);
  const auto perform = [&](auto& rule) {
    using Rule = std::decay_t<decltype(rule)>;
    if (who.domain->llc.stride() == 16)
      return perform_run<Rule, 16>(*this, who, first, end, are_shared);
    perform_run<Rule, 32>(*this, who, first, end, are_shared);
  };
  std::visit(perform, who.domain->llc.rule);
}

}  // namespace waylab
