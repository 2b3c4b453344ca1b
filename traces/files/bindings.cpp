#include "models/kernel/bindings.hpp"

#include "traces/files/decoders/binary.hpp"
#include "traces/files/decoders/csv.hpp"
#include "traces/files/decoders/drmemtrace.hpp"
#include "traces/files/decoders/gem5.hpp"
#include "traces/files/wlt_block.hpp"
#include "traces/streams/core_view.hpp"
#include "traces/streams/replay.hpp"
#include "traces/streams/set_census.hpp"

namespace waylab {
namespace {

Array<uint32_t> lines_past_l1(const Chunk& chunk) {
  std::vector<uint32_t> lines;
  for (const Access& access : chunk.accesses)
    if (access.operation != Operation::none) lines.push_back(access.line);
  return to_array(lines);
}

size_t size_bytes(const Chunk& chunk) {
  return sizeof chunk + chunk.accesses.capacity() * sizeof(Access) +
         chunk.new_pages.capacity() * sizeof(uint64_t);
}

// Wraps a method that takes a block, so that other threads run meanwhile.
template <class Reader>
auto unlocked(std::shared_ptr<Chunk> (Reader::*read)(std::string_view)) {
  return [read](Reader& reader, const py::bytes& bytes) {
    const std::string_view block(bytes);
    py::gil_scoped_release released;
    return (reader.*read)(block);
  };
}

void bind_chunks(py::module_& module) {
  py::register_exception<TraceError>(module, "TraceError");
  py::class_<Chunk, std::shared_ptr<Chunk>>(module, "Chunk")
      .def(py::init())
      .def_property_readonly("entries", [](const Chunk& chunk) { return chunk.accesses.size(); })
      .def_property_readonly("size_bytes", &size_bytes)
      .def_readonly("instructions", &Chunk::instructions)
      .def_readonly("has_dependences", &Chunk::has_dependences)
      .def("append", &Chunk::append)
      .def("lines", &lines_past_l1)
      .def("new_pages", [](const Chunk& chunk) { return to_array(chunk.new_pages); })
      .def("pack", [](const Chunk& chunk) {
        const std::vector<std::string> parts = pack(chunk);
        return std::vector<py::bytes>(parts.begin(), parts.end());
      });
  py::class_<Unpacker>(module, "Unpacker")
      .def(py::init())
      .def("unpack", unlocked(&Unpacker::unpack));
  py::class_<Census>(module, "Census")
      .def(py::init())
      .def("add", &Census::add)
      .def_property_readonly("pages", &Census::pages)
      .def_property_readonly("lines", &Census::lines)
      .def_readonly("misses", &Census::misses)
      .def_readonly("write_backs", &Census::write_backs);
  py::class_<L1Filter>(module, "L1Filter")
      .def(py::init())
      .def_readwrite("bypassed", &L1Filter::bypassed)
      .def_readonly("has_dependences", &L1Filter::has_dependences)
      .def_readonly("instructions", &L1Filter::instructions)
      .def_readonly("loads", &L1Filter::loads)
      .def_readonly("stores", &L1Filter::stores)
      .def_readonly("tallies", &L1Filter::tallies)
      .def_property_readonly("threads", &L1Filter::threads)
      .def_property_readonly("code_lines", &L1Filter::code_lines);
  module.attr("TALLIES") = std::array<const char*, kTallies>{
      "branches", "modifies", "miscellaneous", "repeats", "prefetches", "flushes"};
}

template <class Made, class... Arguments>
void bind_decoder(py::module_& module, const char* name) {
  const auto make = [](L1Filter& l1, uint32_t file, Arguments... arguments) {
    return std::unique_ptr<Decoder>(new Made(Sink(l1, file), arguments...));
  };
  module.def(name, make, py::keep_alive<0, 1>());
}

void bind_decoders(py::module_& module) {
  py::class_<Decoder>(module, "Decoder")
      .def("feed", unlocked(&Decoder::feed))
      .def_property_readonly("place", &Decoder::place)
      .def_readwrite("done", &Decoder::done);
  py::enum_<Column>(module, "Column")
      .value("ignored", Column::ignored)
      .value("hex_address", Column::hex_address)
      .value("decimal_address", Column::decimal_address)
      .value("operation", Column::operation)
      .value("is_write", Column::is_write)
      .value("is_read", Column::is_read)
      .value("size", Column::size)
      .value("thread", Column::thread)
      .value("instructions", Column::instructions);
  bind_decoder<RecordDecoder<Addresses>>(module, "address_decoder");
  bind_decoder<RecordDecoder<ChampSim>>(module, "champsim_decoder");
  bind_decoder<RecordDecoder<CloudSuite>>(module, "cloudsuite_decoder");
  bind_decoder<RecordDecoder<Recorded>>(module, "recorded_decoder");
  bind_decoder<RecordDecoder<DrMemTrace<uint64_t>>>(module, "drmemtrace_decoder");
  bind_decoder<RecordDecoder<DrMemTrace<uint32_t>>>(module, "drmemtrace_32_decoder");
  bind_decoder<Gem5Decoder>(module, "gem5_decoder");
  bind_decoder<LineDecoder<Lackey>>(module, "lackey_decoder");
  bind_decoder<LineDecoder<Din>>(module, "din_decoder");
  bind_decoder<LineDecoder<ExtendedDin>>(module, "extended_din_decoder");
  bind_decoder<LineDecoder<PinAtrace>>(module, "pinatrace_decoder");
  bind_decoder<LineDecoder<RamulatorCpu>>(module, "ramulator_cpu_decoder");
  bind_decoder<LineDecoder<RamulatorMemory>>(module, "ramulator_memory_decoder");
  bind_decoder<LineDecoder<DrMemTraceView>>(module, "drmemtrace_view_decoder");
  bind_decoder<LineDecoder<AddressCsv>, std::vector<Column>, char, bool>(module, "csv_decoder");
}

}  // namespace

void bind_recordings(py::module_& module) {
  bind_chunks(module);
  bind_decoders(module);
  py::class_<SetCensus>(module, "SetCensus")
      .def(py::init<uint32_t, unsigned, bool>(), "sets"_a, "ways"_a, "shared"_a)
      .def("add", &SetCensus::add, py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("misses", [](const SetCensus& of) { return to_array(of.misses); })
      .def_property_readonly("lines", [](const SetCensus& of) { return to_array(of.lines); });
  py::class_<Overlap>(module, "Overlap")
      .def(py::init<uint32_t, uint32_t>(), "window_instructions"_a, "l2_lines"_a);
  py::class_<Tlb>(module, "Tlb")
      .def(py::init<uint64_t, uint32_t, uint32_t>(), "page_bytes"_a, "first_entries"_a,
           "second_entries"_a);
  py::class_<CoreView>(module, "CoreView")
      .def(py::init<uint32_t, uint32_t, double, std::optional<Overlap>, std::optional<Tlb>,
                    std::optional<LineFilter>>(),
           "core"_a, "cores"_a, "extra_instructions_per_access"_a, "overlap"_a, "tlb"_a, "filter"_a)
      .def("tlb", &CoreView::tlb)
      .def("adapt", &CoreView::adapt, py::call_guard<py::gil_scoped_release>());
  py::class_<PassBarrier, std::shared_ptr<PassBarrier>>(module, "PassBarrier")
      .def(py::init<size_t>(), "cores"_a);
  py::class_<Replay, Stream, std::shared_ptr<Replay>>(module, "Replay")
      .def(py::init<Replay::Reader, std::shared_ptr<Pages>, bool, std::shared_ptr<PassBarrier>,
                    size_t>(),
           "reader"_a, "pages"_a, "loops"_a, "barrier"_a, "core"_a);
}

}  // namespace waylab
