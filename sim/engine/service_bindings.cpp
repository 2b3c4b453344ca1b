#include "models/kernel/bindings.hpp"
#include "sim/engine/handover.hpp"
#include "sim/engine/request_queue.hpp"
#include "sim/engine/stream_core.hpp"

namespace waylab {
namespace {

void bind_handover(py::module_& module) {
  module.def("move_stream", &StreamCore::move_to, "core"_a, "world"_a, "port"_a);
  module.def("set_demand", &StreamCore::set_demand, "core"_a, "world"_a,
             "most_instructions_per_ns"_a);
  module.def("cycles_since_end", &StreamCore::cycles_since_end, "core"_a, "world"_a);
  module.def("flush_private_lines", &flush_private_lines, "world"_a, "port"_a);
  module.def("flush_private_cache", &flush_private_cache, "world"_a, "thread"_a);
  module.def("lines_in_core", &lines_in_core, "world"_a, "socket"_a, "core"_a, "owner"_a);
  module.def("lines_in_ways", &lines_in_ways, "world"_a, "socket"_a, "ways"_a, "owner"_a);
  module.def("memory_latency_ns", [](const World& world, unsigned socket) {
    return world.memories.at(world.memory_of(socket)).latency_ns();
  });
  py::class_<WaySanitizer>(module, "WaySanitizer")
      .def(py::init<const World&, const Region&, uint32_t>(), "world"_a, "buffer"_a,
           "buffer_lines"_a)
      .def_property_readonly("kept_lines", &WaySanitizer::kept_lines)
      .def("flush_then_write", &WaySanitizer::flush_then_write, "world"_a, "thread"_a);
}

void bind_service_data(py::module_& module) {
  py::class_<ScaledMemory, std::shared_ptr<ScaledMemory>>(module, "ScaledMemory")
      .def("note_change", [](ScaledMemory& memory) { memory.outcomes.note_change(); });
  py::class_<Store, ScaledMemory, std::shared_ptr<Store>>(module, "Store")
      .def(py::init<std::shared_ptr<Region>, std::shared_ptr<Footprint>, uint32_t, double, double,
                    double, double, uint64_t>(),
           "region"_a, "footprint"_a, "value_lines"_a, "exponent"_a, "write_share"_a,
           "walks_per_lookup"_a, "further_walks_per_lookup"_a, "key"_a);
  module.attr("KEYS_PER_INDEX_LINE") = Store::kKeysPerIndexLine;
  py::class_<Inbox, ScaledMemory, std::shared_ptr<Inbox>>(module, "Inbox")
      .def(py::init<std::shared_ptr<Region>, std::shared_ptr<Footprint>, uint32_t, uint32_t,
                    std::shared_ptr<Port>, std::shared_ptr<Port>>(),
           "region"_a, "footprint"_a, "packet_lines"_a, "touched_lines"_a, "headers"_a,
           "payload"_a);
}

void bind_requests(py::module_& module) {
  py::class_<Demand>(module, "Demand")
      .def(py::init<double, double, double, double, double, double, double, bool, bool,
                    std::shared_ptr<Store>, std::optional<std::shared_ptr<Inbox>>>(),
           "instructions"_a, "lookups"_a, "packets"_a, "piece_instructions"_a, "piece_lookups"_a,
           "lookups_in_flight"_a, "variation"_a, "poisson"_a, "swaps_cores"_a, "store"_a,
           "inbox"_a);
  py::class_<RequestCounts>(module, "RequestCounts")
      .def_readonly("offered", &RequestCounts::offered)
      .def_readonly("completed", &RequestCounts::completed)
      .def_readonly("drops", &RequestCounts::drops)
      .def_readonly("busy_ns", &RequestCounts::busy_ns)
      .def_readonly("summed_fill", &RequestCounts::summed_fill)
      .def_readonly("summed_latency_ns", &RequestCounts::summed_latency_ns)
      .def_property_readonly(
          "latencies", [](const RequestCounts& counts) { return to_array(counts.latencies); });
  py::class_<RequestQueue, Agent, std::shared_ptr<RequestQueue>>(module, "RequestQueue")
      .def(py::init<double, bool, uint64_t>(), "now_cycles"_a, "touches_caches"_a, "key"_a)
      .def("configure", &RequestQueue::configure, "demand"_a, "capacity"_a)
      .def("set_rate", &RequestQueue::set_rate, "world"_a, "requests_per_ns"_a)
      .def("set_cores", &RequestQueue::set_cores)
      .def("backlog_ns", &RequestQueue::backlog_ns, "world"_a)
      .def("draining_ns", &RequestQueue::draining_ns, "world"_a)
      .def("take_counts", &RequestQueue::take_counts)
      .def("run", &RequestQueue::run, py::call_guard<py::gil_scoped_release>(), "world"_a,
           "until_cycles"_a);
  module.def("now_cycles", [](const World& world) { return world.now_cycles; });
}

}  // namespace

void bind_services(py::module_& module) {
  bind_handover(module);
  bind_service_data(module);
  bind_requests(module);
}

}  // namespace waylab
