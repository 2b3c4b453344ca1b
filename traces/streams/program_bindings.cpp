#include "models/kernel/bindings.hpp"
#include "traces/streams/mixing.hpp"
#include "traces/streams/patterns.hpp"

namespace waylab {
namespace {

// A search visits one node on each level, and a level has twice the nodes of the one above: the
// node of rank r is visited in proportion to 1 / r, and each load waits for the one before.
class Descent : public Zipf {
 public:
  static constexpr Pace kPace = Pace::dependent;

  explicit Descent(const GeneratorSettings& settings) : Zipf(settings, 1) {}
};

}  // namespace

void bind_batch_work(py::module_& module) {
  using AnyStream = std::shared_ptr<Stream>;
  py::class_<LaterPages, Pages, std::shared_ptr<LaterPages>>(module, "LaterPages")
      .def(py::init<std::shared_ptr<Pages>, uint32_t>(), "pages"_a, "first_page"_a);
  py::class_<Mix::Part>(module, "MixPart")
      .def(py::init<AnyStream, uint32_t, double, double>(), "stream"_a, "first_page"_a, "share"_a,
           "loads_in_flight"_a = 0);
  py::class_<Mix, Stream, std::shared_ptr<Mix>>(module, "Mix")
      .def(py::init<std::vector<Mix::Part>>(), "parts"_a);
  py::class_<NonTemporal, Stream, std::shared_ptr<NonTemporal>>(module, "NonTemporal")
      .def(py::init<AnyStream>(), "stream"_a);
  module.def("descent_stream", [](const GeneratorSettings& settings) -> AnyStream {
    return std::make_shared<Generator<Descent>>(settings);
  });
}

}  // namespace waylab
