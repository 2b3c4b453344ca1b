// Runs agents side by side in short steps, and lets memory latency follow their traffic.
#pragma once

#include "sim/engine/agent.hpp"

namespace waylab {

class Engine {
 public:
  Engine(std::shared_ptr<AddressSpace> addresses, const Timing& timing, int64_t step_ns,
         unsigned sockets, uint64_t seed)
      : world{Hierarchy(addresses->simulated, sockets, seed), addresses, timing,
              std::vector<Memory>(sockets / timing.domains_per_memory,
                                  Memory(timing.loaded_latency))},
        step_ns(step_ns) {}

  void add(std::shared_ptr<Agent> agent) { agents_.push_back(std::move(agent)); }

  void remove(const std::shared_ptr<Agent>& agent) {
    agents_.erase(std::remove(agents_.begin(), agents_.end(), agent), agents_.end());
  }

  // Stops early, at the end of a step, once `most_work` is done or an agent has finished.
  // Returns the nanoseconds simulated and the work done.
  std::pair<int64_t, uint64_t> run(int64_t duration_ns, uint64_t most_work) {
    const int64_t start_ns = now_ns_, end_ns = now_ns_ + duration_ns;
    uint64_t& work = world.work = 0;
    for (bool one_finished = false; now_ns_ < end_ns && work < most_work && !one_finished; ++work) {
      const int64_t next_ns = std::min(end_ns, (now_ns_ / step_ns + 1) * step_ns);
      for (const auto& agent : agents_) {
        if (agent->finished) continue;
        agent->run(world, next_ns * world.timing.cycles_per_ns);
        one_finished |= agent->finished;
      }
      load_memories(next_ns - std::exchange(now_ns_, next_ns));
      world.now_cycles = now_ns_ * world.timing.cycles_per_ns;
    }
    return {now_ns_ - start_ns, work};
  }

  void skip(int64_t duration_ns) {
    const double until_cycles = (now_ns_ += duration_ns) * world.timing.cycles_per_ns;
    for (Memory& memory : world.memories) memory.hold_mean_latency();
    world.skipping = true;
    for (const auto& agent : agents_) agent->skip(world, until_cycles);
    world.skipping = false;
    world.now_cycles = until_cycles;
  }

  // Simulated lines of each owner over all sockets: those in the LLC, then those in L2s.
  std::vector<double> occupancy(size_t owners) {
    std::vector<uint32_t> lines(2 * owners);
    for (Socket& socket : world.caches.sockets()) {
      const WayCache::Sets sets = socket.llc.sets();
      for (uint32_t home = 0; home < world.caches.geometry().llc_sets(); ++home)
        for (WayBits full = sets[home].state.full; full; full &= full - 1)
          ++lines.at(sets[home].owners[lowest_bit(full)]);
      for (const auto& l2 : socket.l2s)
        for (uint32_t set = 0; l2 && set < l2->sets(); ++set)
          for (unsigned way = 0, ways = l2->ways(); way < ways; ++way)
            lines.at(owners + l2->resident(set, way).owner) += l2->tags(set)[way] != 0;
    }
    return {lines.begin(), lines.end()};
  }

  World world;
  int64_t step_ns;

 private:
  void load_memories(double elapsed_ns) {
    auto domain = world.caches.sockets().begin();
    for (Memory& memory : world.memories) {
      double lines = 0;
      for (unsigned each = 0; each < world.timing.domains_per_memory; ++each)
        lines += std::exchange(domain++->memory_lines, 0);
      memory.carry(lines * kLineBytes / elapsed_ns, elapsed_ns, step_ns);
    }
  }

  int64_t now_ns_ = 0;
  std::vector<std::shared_ptr<Agent>> agents_;
};

}  // namespace waylab
