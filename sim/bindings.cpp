#include "models/bindings.hpp"

#include "sim/engine.hpp"
#include "sim/forwarder.hpp"
#include "sim/stream_core.hpp"

namespace waylab {
namespace {

// Event and then Progress, in their order.
constexpr std::array<const char*, kEvents + kProgressCounters> kCounterNames = {
    "llc_hits",         "llc_misses",    "dma_write_hits",
    "dma_write_misses", "dma_read_hits", "dma_read_misses",
    "memory_reads",     "memory_writes", "instructions",
    "cycles",           "stall_cycles",  "miss_stall_cycles",
    "accesses",         "operations",    "operation_cycles",
    "offered",          "drops",         "simulated_accesses"};
static_assert(kCounterNames.back() != nullptr);

using Ports = std::vector<std::shared_ptr<Port>>;

// Empties the ports' books into one array: a row of counters for each port, a row of evictions by
// owner for each port, and a row of latency buckets for each port that has them.
Array<double> take_counts(const Ports& ports, size_t owners) {
  std::vector<double> counts;
  const auto take = [&](auto& values) {
    for (double& value : values) counts.push_back(std::exchange(value, 0));
  };
  for (const auto& port : ports) {
    take(port->requester.events);
    take(port->progress);
  }
  for (const auto& port : ports) {
    port->requester.evicted_by_owner.resize(owners);
    take(port->requester.evicted_by_owner);
  }
  for (const auto& port : ports) take(port->latencies);
  return to_array(counts);
}

void bind_addresses(py::module_& module) {
  py::enum_<PageSize>(module, "PageSize")
      .value("small", PageSize::small)
      .value("transparent", PageSize::transparent)
      .value("huge", PageSize::huge)
      .value("giant", PageSize::giant);
  py::class_<Frames>(module, "Frames")
      .def(py::init<uint64_t, PageSize, uint64_t>(), "key"_a, "page_size"_a, "size_bytes"_a)
      .def("physical", [](const Frames& frames, const Array<uint64_t>& offsets) {
        return map_addresses<uint64_t>(offsets, [&](uint64_t at) { return frames.physical(at); });
      });
  py::class_<AddressSpace, std::shared_ptr<AddressSpace>>(module, "AddressSpace")
      .def(py::init<const Geometry&, SliceHash, std::vector<bool>>());
  py::class_<Region, Pages, std::shared_ptr<Region>>(module, "Region")
      .def(py::init<std::shared_ptr<AddressSpace>, Frames, bool>(), "space"_a, "frames"_a,
           "shared"_a)
      .def("grow", &Region::grow, "frames"_a, "size_bytes"_a);
}

void bind_agents(py::module_& module) {
  py::class_<Port, std::shared_ptr<Port>>(module, "Port")
      .def_readwrite("mba_delay_ns", &Port::mba_delay_ns)
      .def_property_readonly("queues", [](const Port& port) { return !port.latencies.empty(); });
  py::class_<StreamCore, Agent, std::shared_ptr<StreamCore>>(module, "StreamCore")
      .def(py::init<std::shared_ptr<Port>, std::shared_ptr<Region>, std::shared_ptr<Stream>, double,
                    double>(),
           "port"_a, "region"_a, "stream"_a, "loads_in_flight"_a, "own_stalls_per_instruction"_a);
  py::class_<QueueLayout>(module, "QueueLayout")
      .def(py::init<uint32_t, uint32_t, uint32_t, std::vector<uint32_t>, uint32_t>(),
           "descriptors"_a, "receive_ring_line"_a, "transmit_ring_line"_a, "buffer_lines"_a,
           "headroom_lines"_a);
  py::class_<PacketLoad>(module, "PacketLoad")
      .def(py::init<double, uint32_t, uint32_t, double>(), "gap_ns"_a, "packet_lines"_a,
           "touched_lines"_a, "work_cycles"_a);
  py::class_<Forwarder, Agent, std::shared_ptr<Forwarder>>(module, "Forwarder")
      .def(py::init([](const Engine& engine, std::shared_ptr<Port> core, std::shared_ptr<Port> nic,
                       std::shared_ptr<Region> region, QueueLayout layout, uint64_t key) {
             return std::make_shared<Forwarder>(engine.world, core, nic, region, layout, key);
           }),
           "engine"_a, "core"_a, "nic"_a, "region"_a, "layout"_a, "key"_a)
      .def("set_load", &Forwarder::set_load);
}

void bind_engine(py::module_& module) {
  py::class_<Agent, std::shared_ptr<Agent>>(module, "Agent")
      .def_readonly("finished", &Agent::finished);
  py::class_<Timing>(module, "Timing")
      .def(py::init<double, double, double, double, double, double, double, double, LatencyCurve,
                    double, double>(),
           "cycles_per_ns"_a, "cycles_per_instruction"_a, "l2_cycles"_a, "llc_cycles"_a,
           "peer_l2_cycles"_a, "hidden_cycles"_a, "other_socket_ns"_a, "reads_in_flight"_a,
           "loaded_latency"_a, "pause_gap_ns"_a, "pause_ns"_a);
  py::class_<Engine>(module, "Engine")
      .def(py::init<const Geometry&, std::shared_ptr<AddressSpace>, const Timing&, unsigned,
                    uint64_t>(),
           "geometry"_a, "addresses"_a, "timing"_a, "sockets"_a, "seed"_a)
      .def_property_readonly("caches", [](Engine& engine) { return &engine.world.caches; })
      .def("add", &Engine::add)
      .def("remove", &Engine::remove)
      .def("run", &Engine::run, py::call_guard<py::gil_scoped_release>(), "duration_ns"_a,
           "most_work"_a)
      .def("occupancy",
           [](Engine& engine, size_t owners) { return to_array(engine.occupancy(owners)); });
}

}  // namespace

void bind_sim(py::module_& module) {
  bind_addresses(module);
  bind_engine(module);
  bind_agents(module);
  module.attr("COUNTERS") = kCounterNames;
  module.def("take_counts", &take_counts, "ports"_a, "owners"_a);
  module.def("make_port", [](Requester requester, unsigned socket) {
    return std::make_shared<Port>(Port{std::move(requester), socket});
  });
  std::vector<double> middles_ns(LatencyBuckets::kCount);
  for (unsigned bucket = 0; bucket < middles_ns.size(); ++bucket)
    middles_ns[bucket] = LatencyBuckets::middle_ns(bucket);
  module.attr("LATENCY_BUCKETS_NS") = middles_ns;
}

}  // namespace waylab
