// Accesses by agents whose queues must see every packet, even when few lines are simulated.
#pragma once

#include "sim/engine/agent.hpp"

namespace waylab {

// Neighbouring lines of a region.
struct Run {
  const Region& region;
  Window window;  // the run starts at its first line or later
  uint32_t offset, count;

  static Run at(const Region& region, uint32_t first, uint32_t count) {
    return {region, region.window(first), 0, count};
  }
};

// One kind of access, such as "the device writes a header". Simulated lines go to the caches and
// are weighted by the kind's own sampled share.
class AccessKind {
 public:
  AccessKind(Operation operation, const World& world)
      : operation_(operation),
        sampled_(world.addresses->one_set_in > 1),
        unweighed_lines_((kSmoothingSamples - 1) * world.addresses->one_set_in) {}

  void perform(World& world, Port& port, const Run& run) {
    perform(world, port, run, [](const Request*, const Request*) {});
  }

  // Calls on_performed(first, end) with the requests for the simulated lines.
  template <class OnPerformed>
  void perform(World& world, Port& port, const Run& run, OnPerformed on_performed) {
    if (run.offset + run.count >= Window::kLines)
      return perform_long(world, port, run, on_performed);
    unweighed_lines_ += run.count;
    if (const uint64_t wanted = run.window.wanted >> run.offset & ((uint64_t{1} << run.count) - 1))
      simulate(world, port, run.region, run.window.first + run.offset, wanted, on_performed);
  }

 private:
  static constexpr double kSmoothingSamples = 64;

  template <class OnPerformed>
  [[gnu::noinline]] void perform_long(World& world, Port& port, const Run& run,
                                      OnPerformed on_performed) {
    const uint32_t start = run.window.first + run.offset, end = start + run.count;
    for (uint32_t first = start; first < end; first += Window::kLines) {
      const uint32_t count = std::min(end - first, Window::kLines);
      const uint64_t in_run = UINT64_MAX >> (Window::kLines - count);
      unweighed_lines_ += count;  // all at once, a large block's first lines would weigh the most
      if (const uint64_t wanted = run.region.window(first).wanted & in_run)
        simulate(world, port, run.region, first, wanted, on_performed);
    }
  }

  template <class OnPerformed>
  [[gnu::noinline]] void simulate(World& world, Port& port, const Region& region, uint32_t first,
                                  uint64_t wanted, OnPerformed on_performed) {
    const Region::Locator locate(region);
    std::array<Request, Window::kLines> requests;
    unsigned simulated = 0;
    double weight = 0;
    for (; wanted; wanted &= wanted - 1, weight += next_weight())
      requests[simulated++] = {locate(first + lowest_bit(wanted)), operation_, 0, 0, {}};
    port.requester.weight = weight / simulated;
    world.caches.perform_all(port.requester, requests.data(), requests.data() + simulated);
    on_performed(requests.data(), requests.data() + simulated);
    port.progress[kSimulatedAccesses] += simulated;
    world.work += simulated;
  }

  // Weights add up to the lines passed, yet one that follows a long gap weighs hardly more.
  double next_weight() {
    if (!sampled_) return 1;
    const double weight = unweighed_lines_ / kSmoothingSamples;
    unweighed_lines_ -= weight;
    return weight;
  }

  Operation operation_;
  bool sampled_;
  double unweighed_lines_;
};

}  // namespace waylab
