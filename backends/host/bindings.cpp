#include "models/kernel/bindings.hpp"

#include "backends/host/calibrate/timed_loops.hpp"
#include "backends/host/sanitize/scrubbing.hpp"

namespace waylab {

void bind_host(py::module_& module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  py::class_<RealPages, Pages, std::shared_ptr<RealPages>>(module, "RealPages")
      .def(py::init<uintptr_t, uint64_t>(), "address"_a, "size_bytes"_a)
      .def_property_readonly("size_bytes", &RealPages::size_bytes)
      .def(py::init<std::function<uintptr_t()>, uint64_t>(), "new_frame"_a, "frame_bytes"_a);
  py::class_<LoadCore>(module, "LoadCore")
      .def(py::init([](std::shared_ptr<RealPages> pages, std::shared_ptr<Stream> stream,
                       double loads_in_flight, double stalls, py::array_t<double> tally) {
             return std::make_unique<LoadCore>(std::move(pages), std::move(stream), loads_in_flight,
                                               stalls, &tally.mutable_at(1) - 1);
           }),
           "pages"_a, "stream"_a, "loads_in_flight"_a, "own_stalls_per_instruction"_a,
           "tally"_a.noconvert(), py::keep_alive<1, 6>())
      .def("run", &LoadCore::run, Unlocked())
      .def("stop", &LoadCore::stop);
  py::class_<PointerChase>(module, "PointerChase")
      .def(py::init<std::shared_ptr<RealPages>, uint64_t, uint64_t>(), "pages"_a, "size_bytes"_a,
           "key"_a)
      .def("seconds_per_load", &PointerChase::seconds_per_load, "loads"_a, Unlocked());
  py::class_<RealLines>(module, "RealLines")
      .def(py::init<std::shared_ptr<RealPages>, const std::vector<uint32_t>&>(), "pages"_a,
           "indexes"_a)
      .def("flush", &RealLines::flush, Unlocked())
      .def("write", &RealLines::write, Unlocked())
      .def("read_and_flush", &RealLines::read_and_flush, "rounds"_a, Unlocked());
  py::class_<MachineCode>(module, "MachineCode")
      .def(py::init<py::bytes>(), "code"_a)
      .def("run", &MachineCode::run, "times"_a, Unlocked());
  module.def("seconds_per_cycle", &seconds_per_cycle, "rounds"_a, Unlocked());
}

}  // namespace waylab
