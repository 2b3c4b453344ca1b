#include "models/kernel/bindings.hpp"

#include "traces/streams/patterns.hpp"
#include "traces/streams/traffic.hpp"
#include "traces/streams/working_sets.hpp"

namespace waylab {
namespace {

template <class Pattern, class... Arguments>
std::shared_ptr<Stream> generate(const GeneratorSettings& settings, Arguments... arguments) {
  return std::make_shared<Generator<Pattern>>(settings, arguments...);
}

void bind_generators(py::module_& module) {
  py::class_<Footprint, std::shared_ptr<Footprint>>(module, "Footprint")
      .def(py::init<const Pages&, uint64_t, uint64_t, bool>(), "pages"_a, "size_bytes"_a,
           "stride_bytes"_a, "sampled"_a);
  py::class_<GeneratorSettings>(module, "GeneratorSettings")
      .def(py::init<std::shared_ptr<Footprint>, uint64_t, std::shared_ptr<Bookmark>, double, double,
                    double, double, double, std::shared_ptr<Bookmark>>(),
           "footprint"_a, "layout_key"_a, "bookmark"_a, "start_fraction"_a, "write_share"_a,
           "instructions_per_access"_a, "first_tlb_misses"_a = 0, "page_walks"_a = 0,
           "layout"_a = nullptr);
  module.def("fits_l1", &Footprint::would_fit_l1, "size_bytes"_a, "stride_bytes"_a);
  module.def("uniform_stream", &generate<Uniform>);
  module.def("prefetched_walk_stream", &generate<Walk<Pace::streamed>>);
  module.def("walk_stream", &generate<Walk<Pace::overlapped>>);
  module.def("chase_stream", &generate<Chase, uint32_t>);
  module.def("zipf_stream", &generate<Zipf, double>);
  module.def("working_sets_stream",
             &generate<WorkingSets, std::vector<double>, std::vector<double>, size_t>);
}

void bind_traffic(py::module_& module) {
  py::class_<Traffic::Shape>(module, "TrafficShape")
      .def(py::init<bool, bool, uint32_t, double, double>(), "recorded"_a = false,
           "poisson"_a = false, "burst"_a = 1, "burst_spread"_a = 1.0, "first_ns"_a = 0.0);
  py::class_<Traffic, std::shared_ptr<Traffic>>(module, "Traffic")
      .def(py::init<std::vector<double>, std::vector<uint32_t>, Traffic::Shape, uint64_t>(),
           "gaps_ns"_a, "lines"_a, "shape"_a, "key"_a)
      .def("resume", &Traffic::resume, "earlier"_a)
      .def_property("sent", &Traffic::sent, &Traffic::set_sent)
      .def_property_readonly("is_recorded", &Traffic::is_recorded)
      .def_property_readonly("next_at_ns", &Traffic::next_at_ns)
      .def_property_readonly("period_ns", &Traffic::period_ns)
      .def_property_readonly("period_packets", &Traffic::period_packets)
      .def_property_readonly("period_lines", &Traffic::period_lines);
}

}  // namespace

void bind_recordings(py::module_& module);
void bind_batch_work(py::module_& module);

void bind_traces(py::module_& module) {
  py::class_<Bookmark, std::shared_ptr<Bookmark>>(module, "Bookmark");
  py::class_<LineFilter>(module, "LineFilter").def_readonly("key", &LineFilter::key);
  py::class_<Pages, std::shared_ptr<Pages>>(module, "Pages")
      .def("bookmark", &Pages::bookmark)
      .def("filter", &Pages::filter);
  py::class_<Stream, std::shared_ptr<Stream>>(module, "Stream")
      .def_property_readonly("passes", &Stream::passes);
  bind_generators(module);
  bind_recordings(module);
  bind_traffic(module);
  bind_batch_work(module);
}

}  // namespace waylab
