// Connecting a socket to the others' memory, for tenants that have left theirs behind.
#include "models/kernel/bindings.hpp"
#include "sim/engine/engine.hpp"

namespace waylab {

void bind_numa(py::module_& module) {
  module.def("set_remote_memory",
             [](Port& port, double latency_ns) { port.remote_memory_ns = latency_ns; });
  module.def("import_traffic", [](Engine& engine, unsigned socket, double bytes_per_ns) {
    engine.world.memories.at(engine.world.memory_of(socket)).imported_bytes_per_ns = bytes_per_ns;
  });
}

}  // namespace waylab
