#include "models/kernel/bindings.hpp"

#include "models/kernel/hierarchy.hpp"
#include "models/kernel/plain_cache.hpp"
#include "models/kernel/slice_hash.hpp"

namespace waylab {
namespace {

void bind_enums(py::module_& module) {
  py::enum_<Operation>(module, "Operation")
      .value("load", Operation::load)
      .value("store", Operation::store)
      .value("prefetch", Operation::prefetch)
      .value("non_temporal_store", Operation::non_temporal_store)
      .value("flush", Operation::flush)
      .value("private_flush", Operation::private_flush)
      .value("dma_read", Operation::dma_read)
      .value("dma_write", Operation::dma_write);
  py::enum_<Source>(module, "Source")
      .value("l2", Source::l2)
      .value("llc", Source::llc)
      .value("peer_l2", Source::peer_l2)
      .value("other_socket", Source::other_socket)
      .value("memory", Source::memory);
}

Source perform_checked(Hierarchy& caches, Requester& who, Operation operation, Tag tag,
                       uint32_t home, bool shared) {
  const bool is_dma = operation == Operation::dma_read || operation == Operation::dma_write;
  const WayBits mask = who.domain->class_masks[who.service_class];
  if (is_dma != !who.l2 || (is_dma ? !shared : !mask))
    throw std::invalid_argument("this requester cannot do that");
  if (!tag || tag >= kSharedTag || home >= caches.geometry().llc_sets())
    throw std::invalid_argument("no such line");
  return caches.perform(who, operation, {tag | (shared ? kSharedTag : 0), home});
}

using Held = std::tuple<uint32_t, unsigned, Tag, Owner, bool>;  // home, way, tag, owner, dirty

std::vector<Held> llc_contents(Hierarchy& caches, unsigned domain) {
  WayCache& llc = caches.domains().at(domain).llc;
  std::vector<Held> held;
  for (uint32_t set = 0; set < caches.geometry().llc_sets(); ++set)
    for (unsigned way = 0; way < llc.ways(); ++way)
      if (llc.state(set).full >> way & 1)
        held.emplace_back(set, way, llc.tags(set)[way] & ~kSharedTag, llc.owners(set)[way],
                          llc.state(set).dirty >> way & 1);
  return held;
}

std::vector<Held> l2_contents(Hierarchy& caches, unsigned domain, unsigned core) {
  std::vector<Held> held;
  if (const auto& l2 = caches.domains().at(domain).l2s.at(core))
    l2->each_line([&](Line line, const PrivateCache::Entry& entry) {
      held.emplace_back(line.home, 0, line.tag & ~kSharedTag, entry.owner, entry.dirty);
    });
  return held;
}

// The sources of a run of loads and stores, for holding `perform_accesses` to `perform`.
std::vector<Source> access_all(Hierarchy& caches, Requester& who,
                               const std::vector<std::tuple<Tag, uint32_t, bool>>& accesses,
                               bool shared) {
  std::vector<Request> requests;
  for (const auto& [tag, home, write] : accesses) {
    if (!tag || tag >= kSharedTag || home >= caches.geometry().llc_sets() || !who.l2)
      throw std::invalid_argument("no such line");
    requests.push_back({{tag | (shared ? kSharedTag : 0), home},
                        write ? Operation::store : Operation::load,
                        0,
                        0,
                        {}});
  }
  const size_t count = std::min<size_t>(requests.size(), kMostRequests);
  requests.resize(count + kLookahead);
  caches.perform_accesses(who, requests.data(), requests.data() + count, shared);
  std::vector<Source> sources;
  for (size_t index = 0; index < count; ++index) sources.push_back(requests[index].source);
  return sources;
}

void bind_hierarchy(py::module_& module) {
  py::class_<Geometry>(module, "Geometry")
      .def(py::init<uint32_t, unsigned, unsigned, uint32_t, unsigned, bool, std::string, bool,
                    WayBits, double, WayBits, bool>(),
           "l2_sets"_a, "l2_ways"_a, "slices"_a, "slice_sets"_a, "llc_ways"_a, "inclusive"_a,
           "replacement"_a, "bimodal_device_fills"_a, "consumed_io_ways"_a, "kept_io_share"_a,
           "borrowed_io_ways"_a = 0, "replicates"_a = false);
  py::class_<Requester>(module, "Requester")
      .def_readonly("slice_events", &Requester::slice_events)
      .def_readonly("memory_reads", &Requester::memory_reads)
      .def_readonly("memory_writes", &Requester::memory_writes)
      .def_readonly("evicted_by_owner", &Requester::evicted_by_owner);
  py::class_<Hierarchy>(module, "Hierarchy")
      .def(py::init<Geometry, unsigned, uint64_t>(), "geometry"_a, "domains"_a, "seed"_a)
      .def("set_mask", &Hierarchy::set_mask, "domain"_a, "service_class"_a, "mask"_a)
      .def("thread", &Hierarchy::thread, py::keep_alive<0, 1>(), "domain"_a, "core"_a,
           "service_class"_a, "owner"_a)
      .def("device", &Hierarchy::device, py::keep_alive<0, 1>(), "domain"_a, "service_class"_a,
           "owner"_a)
      .def("perform", &perform_checked, "who"_a, "operation"_a, "tag"_a, "home"_a, "shared"_a)
      .def("llc_contents", &llc_contents, "domain"_a)
      .def("l2_contents", &l2_contents, "domain"_a, "core"_a);
  module.def("access_all", &access_all, "caches"_a, "who"_a, "tags_homes_writes"_a, "shared"_a);
}

}  // namespace

void bind_services(py::module_& module);

void bind_models(py::module_& module) {
  bind_enums(module);
  bind_hierarchy(module);
  module.attr("REPLACEMENT_RULES") = ReplacementRules::names();
  module.attr("MAX_WAYS") = WayCache::kMaxWays;
  module.def("use_avx2", [](bool wanted) { return avx2_enabled = wanted && cpu_has_avx2(); });

  py::class_<SliceHash>(module, "SliceHash")
      .def(py::init<std::vector<uint8_t>, std::vector<uint64_t>>(), "base"_a, "masks"_a)
      .def("slices_of", [](const SliceHash& hash, const Array<uint64_t>& addresses) {
        return map_addresses<uint8_t>(addresses, [&](uint64_t at) { return hash.slice_of(at); });
      });

  py::class_<PlainCache>(module, "PlainCache")
      .def(py::init<uint32_t, unsigned, std::string, uint64_t>())
      .def_readonly("write_backs", &PlainCache::write_backs)
      .def("flush", &PlainCache::flush)
      .def("access", [](PlainCache& cache, const Array<uint64_t>& addresses,
                        const Array<bool>& writes, WayBits mask) {
        if (writes.size() != addresses.size()) throw std::invalid_argument("lengths differ");
        Array<bool> hits(addresses.size());
        cache.access(addresses.data(), writes.data(), addresses.size(), mask, hits.mutable_data());
        return hits;
      });
}

}  // namespace waylab

PYBIND11_MODULE(_native, module) {
  waylab::bind_models(module);
  waylab::bind_traces(module);
  waylab::bind_sim(module);
  waylab::bind_services(module);
  waylab::bind_host(module);
}
