#include "models/bindings.hpp"

#include "traces/decoders.hpp"
#include "traces/patterns.hpp"
#include "traces/replay.hpp"
#include "traces/traffic.hpp"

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
      .def(py::init<std::shared_ptr<Footprint>, uint64_t, uint64_t, double, double, double>(),
           "footprint"_a, "layout_key"_a, "core_key"_a, "start_fraction"_a, "write_share"_a,
           "instructions_per_access"_a);
  module.def("fits_l1", &Footprint::would_fit_l1, "size_bytes"_a, "stride_bytes"_a);
  module.def("uniform_stream", &generate<Uniform>);
  module.def("prefetched_walk_stream", &generate<Walk<Pace::streamed>>);
  module.def("walk_stream", &generate<Walk<Pace::overlapped>>);
  module.def("chase_stream", &generate<Chase>);
  module.def("zipf_stream", &generate<Zipf, double>);
}

// Wraps decode(isa, filter, block, first record's number) as a method that returns a chunk.
template <class Decode>
auto decoder(Decode decode) {
  return [decode](L1Filter& l1, const py::bytes& bytes, uint64_t first) {
    const std::string_view block(bytes);
    py::gil_scoped_release unlocked;
    with_best_isa([&](auto isa) { decode(isa, l1, block, first); });
    return l1.take_chunk();
  };
}

Array<uint32_t> lines_past_l1(const Chunk& chunk) {
  std::vector<uint32_t> lines;
  for (const Access& access : chunk.accesses)
    if (access.operation != Operation::none) lines.push_back(access.line);
  return to_array(lines);
}

void bind_recordings(py::module_& module) {
  py::register_exception<TraceError>(module, "TraceError");
  py::class_<Chunk, std::shared_ptr<Chunk>>(module, "Chunk")
      .def("lines", &lines_past_l1)
      .def("new_pages", [](const Chunk& chunk) { return to_array(chunk.new_pages); });
  py::class_<L1Filter>(module, "L1Filter")
      .def(py::init())
      .def_readonly("instructions", &L1Filter::instructions)
      .def_readonly("loads", &L1Filter::loads)
      .def_readonly("stores", &L1Filter::stores)
      .def("decode_addresses",
           decoder([](auto isa, auto&... rest) { decode_addresses<decltype(isa)>(rest...); }))
      .def("decode_champsim",
           decoder([](auto isa, auto&... rest) { decode_champsim<decltype(isa)>(rest...); }))
      .def("decode_lackey",
           decoder([](auto isa, auto&... rest) { decode_lackey<decltype(isa)>(rest...); }));
  py::class_<Replay, Stream, std::shared_ptr<Replay>>(module, "Replay")
      .def(py::init<Replay::Reader, std::shared_ptr<Pages>, bool, bool, double>(), "reader"_a,
           "pages"_a, "sampled"_a, "loops"_a, "extra_instructions_per_access"_a);
}

void bind_traffic(py::module_& module) {
  py::class_<Traffic::Shape>(module, "TrafficShape")
      .def(py::init<bool, bool, uint32_t, double>(), "recorded"_a = false, "poisson"_a = false,
           "burst"_a = 1, "burst_spread"_a = 1.0);
  py::class_<Traffic>(module, "Traffic")
      .def(py::init<std::vector<double>, std::vector<uint32_t>, Traffic::Shape, uint64_t>(),
           "gaps_ns"_a, "lines"_a, "shape"_a, "key"_a);
}

}  // namespace

void bind_traces(py::module_& module) {
  py::class_<Pages, std::shared_ptr<Pages>>(module, "Pages");
  py::class_<Stream, std::shared_ptr<Stream>>(module, "Stream")
      .def_property_readonly("passes", &Stream::passes);
  bind_generators(module);
  bind_recordings(module);
  bind_traffic(module);
}

}  // namespace waylab
