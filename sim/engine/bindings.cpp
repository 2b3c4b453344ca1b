#include "models/kernel/bindings.hpp"

#include "sim/engine/engine.hpp"
#include "sim/engine/pipeline.hpp"
#include "sim/engine/stream_core.hpp"

namespace waylab {
namespace {

using Ports = std::vector<std::shared_ptr<Port>>;

// Empties the counters into one array: each port's counters, those by slice and stripe, its
// evictions by owner, and the latency buckets of each port that has them.
Array<double> take_counts(const Ports& ports, size_t owners) {
  size_t parts_size = 0, latencies_size = 0;
  for (const auto& port : ports) {
    parts_size += (port->requester.slice_events.size() + kStripes) * kEvents;
    latencies_size += port->latencies.size();
  }
  const size_t counters_size = ports.size() * kCounterNames.size();
  Array<double> counts(counters_size + parts_size + ports.size() * owners + latencies_size);
  double *counters = counts.mutable_data(), *parts = counters + counters_size;
  double *evictions = parts + parts_size, *latencies = evictions + ports.size() * owners;
  const auto take = [](auto& values, double*& into) {
    for (double& value : values) *into++ = std::exchange(value, 0);
  };
  for (const auto& port : ports) {
    Requester& who = port->requester;
    Events total{};
    std::array<Events, kStripes> by_stripe{};
    for (auto& stripes : who.slice_events) {
      Events in_slice{};
      for (unsigned stripe = 0; stripe < kStripes; ++stripe)
        for (unsigned event = 0; event < kEvents; ++event) {
          const double count = std::exchange(stripes[stripe][event], 0);
          in_slice[event] += count;
          by_stripe[stripe][event] += count;
        }
      for (unsigned event = 0; event < kEvents; ++event) total[event] += in_slice[event];
      take(in_slice, parts);
    }
    for (Events& in_stripe : by_stripe) take(in_stripe, parts);
    take(total, counters);
    *counters++ = std::exchange(who.memory_reads, 0);
    *counters++ = std::exchange(who.memory_writes, 0);
    take(port->progress, counters);
    who.evicted_by_owner.resize(owners);
    take(who.evicted_by_owner, evictions);
    take(port->latencies, latencies);
  }
  return counts;
}

void bind_addresses(py::module_& module) {
  py::enum_<PageSize>(module, "PageSize")
      .value("small", PageSize::small)
      .value("transparent", PageSize::transparent)
      .value("huge", PageSize::huge)
      .value("giant", PageSize::giant)
      .value("physical", PageSize::physical);
  py::class_<Frames>(module, "Frames")
      .def(py::init<uint64_t, PageSize, uint64_t, std::vector<uint32_t>, uint32_t>(), "key"_a,
           "page_size"_a, "size_bytes"_a, "colours"_a = std::vector<uint32_t>(),
           "colour_count"_a = 1)
      .def_property_readonly("key", &Frames::key)
      .def("physical", [](const Frames& frames, const Array<uint64_t>& offsets) {
        return map_addresses<uint64_t>(offsets, [&](uint64_t at) { return frames.physical(at); });
      });
  py::class_<AddressSpace, std::shared_ptr<AddressSpace>>(module, "AddressSpace")
      .def(py::init<const Geometry&, std::vector<bool>>());
  py::class_<SliceSpread, std::shared_ptr<SliceSpread>>(module, "SliceSpread")
      .def(py::init<SliceHash, const std::vector<uint8_t>&>(), "hash"_a, "slices"_a);
  py::class_<Region, Pages, std::shared_ptr<Region>>(module, "Region")
      .def(py::init<std::shared_ptr<AddressSpace>, Frames, bool, std::shared_ptr<SliceSpread>>(),
           "space"_a, "frames"_a, "shared"_a, "spread"_a)
      .def("grow", &Region::grow, "frames"_a, "size_bytes"_a);
}

void bind_agents(py::module_& module) {
  py::class_<Port, std::shared_ptr<Port>>(module, "Port")
      .def_readwrite("mba_delay_ns", &Port::mba_delay_ns)
      .def_readwrite("remote_memory_ns", &Port::remote_memory_ns)
      .def_readwrite("llc_extra_cycles", &Port::llc_extra_cycles)
      .def_readwrite("issue_slowdown", &Port::issue_slowdown)
      .def_readwrite("window_share", &Port::window_share)
      .def_property_readonly("queues", [](const Port& port) { return !port.latencies.empty(); });
  py::class_<StreamCore, Agent, std::shared_ptr<StreamCore>>(module, "StreamCore")
      .def(py::init<const World&, std::shared_ptr<Port>, std::shared_ptr<Region>,
                    std::shared_ptr<Stream>, double, double>(),
           "world"_a, "port"_a, "region"_a, "stream"_a, "loads_in_flight"_a,
           "own_stalls_per_instruction"_a);
}

void bind_queues(py::module_& module) {
  py::class_<BufferPool, std::shared_ptr<BufferPool>>(module, "BufferPool")
      .def(py::init<const Region&, const std::vector<uint32_t>&, size_t>(), "region"_a,
           "buffer_lines"_a, "usual_buffers"_a);
  py::enum_<Ring::Buffers>(module, "RingBuffers")
      .value("posted", Ring::Buffers::posted)
      .value("taken", Ring::Buffers::taken)
      .value("carried", Ring::Buffers::carried);
  py::class_<Ring, std::shared_ptr<Ring>>(module, "Ring")
      .def(py::init<std::shared_ptr<Region>, uint32_t, uint32_t, std::shared_ptr<BufferPool>,
                    Ring::Buffers, uint32_t>(),
           "region"_a, "descriptors"_a, "first_line"_a, "pool"_a, "buffers"_a, "headroom_lines"_a);
  py::class_<DeviceQueue, std::shared_ptr<DeviceQueue>>(module, "DeviceQueue")
      .def(py::init<const World&, std::shared_ptr<Port>, std::shared_ptr<Port>, Ports, bool,
                    uint32_t>(),
           "world"_a, "headers"_a, "payload"_a, "reporters"_a, "waits"_a, "held_buffers"_a)
      .def("set_traffic", &DeviceQueue::set_traffic)
      .def("await_next_packet", &DeviceQueue::await_next_packet);
  py::class_<FlowTable>(module, "FlowTable")
      .def(py::init<std::shared_ptr<Region>, uint32_t, uint32_t, uint32_t, uint32_t, bool, double,
                    uint32_t>(),
           "region"_a, "first_flow"_a, "flows"_a, "first_entry_line"_a, "entry_lines"_a, "writes"_a,
           "work_cycles"_a, "cached_flows"_a);
  module.attr("FLOWS_PER_BUCKET") = FlowTable::kFlowsPerBucket;
  py::class_<Treatment>(module, "Treatment")
      .def(py::init<uint32_t, double, std::vector<FlowTable>>(), "touched_lines"_a, "work_cycles"_a,
           "tables"_a);
  py::class_<Stage, std::shared_ptr<Stage>>(module, "Stage")
      .def(py::init<const World&, std::shared_ptr<DeviceQueue>, std::shared_ptr<Ring>,
                    std::optional<std::shared_ptr<Ring>>, bool, bool, uint32_t>(),
           "world"_a, "device"_a, "input"_a, "output"_a, "receives"_a, "transmits"_a,
           "most_in_burst"_a)
      .def("set_treatment", &Stage::set_treatment);
  py::class_<PollingCore, std::shared_ptr<PollingCore>>(module, "PollingCore")
      .def(py::init<const World&, std::shared_ptr<Port>, uint64_t>())
      .def_readwrite("stages", &PollingCore::stages)
      .def_readwrite("work_cycles", &PollingCore::work_cycles)
      .def_readwrite("loads_in_flight", &PollingCore::loads_in_flight);
  py::class_<Pipeline, Agent, std::shared_ptr<Pipeline>>(module, "Pipeline")
      .def(py::init())
      .def_readwrite("cores", &Pipeline::cores);
}

void bind_engine(py::module_& module) {
  py::class_<Agent, std::shared_ptr<Agent>>(module, "Agent")
      .def_readonly("finished", &Agent::finished);
  py::class_<Timing>(module, "Timing")
      .def(py::init<double, double, double, double, double, double, double, double, double, double,
                    double, double, LatencyCurve, double, double, double, double, unsigned>(),
           "cycles_per_ns"_a, "cycles_per_instruction"_a, "l2_cycles"_a, "llc_cycles"_a,
           "peer_l2_cycles"_a, "hidden_cycles"_a, "other_socket_ns"_a, "reads_in_flight"_a,
           "prefetches_in_flight"_a, "misprediction_cycles"_a, "tlb_refill_cycles"_a,
           "walk_cycles"_a, "loaded_latency"_a, "pause_gap_ns"_a, "pause_ns"_a, "send_packet_ns"_a,
           "send_line_ns"_a, "domains_per_memory"_a);
  py::class_<World>(module, "World");
  py::class_<Engine>(module, "Engine")
      .def(py::init<std::shared_ptr<AddressSpace>, const Timing&, int64_t, unsigned, uint64_t>(),
           "addresses"_a, "timing"_a, "step_ns"_a, "domains"_a, "seed"_a)
      .def_property_readonly("caches", [](Engine& engine) { return &engine.world.caches; })
      .def_readonly("world", &Engine::world)
      .def("add", &Engine::add)
      .def("remove", &Engine::remove)
      .def("run", &Engine::run, py::call_guard<py::gil_scoped_release>(), "duration_ns"_a,
           "most_work"_a)
      .def("skip", &Engine::skip, py::call_guard<py::gil_scoped_release>(), "duration_ns"_a)
      .def("note_change", [](Engine& engine) { ++engine.world.changes; })
      .def_readwrite("step_ns", &Engine::step_ns)
      .def("import_traffic",
           [](Engine& engine, unsigned domain, double bytes_per_ns) {
             World& world = engine.world;
             world.memories.at(world.memory_of(domain)).imported_bytes_per_ns = bytes_per_ns;
           })
      .def("occupancy_by_part",
           [](Engine& engine, size_t owners) { return to_array(engine.occupancy_by_part(owners)); })
      .def("occupancy",
           [](Engine& engine, size_t owners) { return to_array(engine.occupancy(owners)); });
}

}  // namespace

void bind_sim(py::module_& module) {
  bind_addresses(module);
  bind_engine(module);
  bind_agents(module);
  bind_queues(module);
  module.attr("SLICE_COUNTERS") = unsigned{kEvents};
  module.attr("STRIPES") = kStripes;
  module.attr("COUNTERS") = kCounterNames;
  module.def("take_counts", &take_counts, "ports"_a, "owners"_a);
  module.def("make_port", [](Requester requester, unsigned domain) {
    return std::make_shared<Port>(Port{{}, std::move(requester), domain});
  });
  std::vector<double> middles_ns(LatencyBuckets::kCount);
  for (unsigned bucket = 0; bucket < middles_ns.size(); ++bucket)
    middles_ns[bucket] = LatencyBuckets::middle_ns(bucket);
  module.attr("LATENCY_BUCKETS_NS") = middles_ns;
}

}  // namespace waylab
