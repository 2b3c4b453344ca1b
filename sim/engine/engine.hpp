// Runs agents side by side in short steps, and lets memory latency follow their traffic.
#pragma once

#include "sim/engine/agent.hpp"

namespace waylab {

class Engine {
 public:
  Engine(std::shared_ptr<AddressSpace> addresses, const Timing& timing, int64_t step_ns,
         unsigned domains, uint64_t seed)
      : world{Hierarchy(addresses->simulated, domains, seed), addresses, timing,
              std::vector<Memory>(domains / timing.domains_per_memory,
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
    world.has_just_skipped = false;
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
    world.has_just_skipped = true;
    world.now_cycles = until_cycles;
  }

  // Simulated lines of each owner over all domains: those in the LLC, then those in L2s.
  std::vector<double> occupancy(size_t owners) {
    // Neighbouring lines mostly have one owner, and adding to one sum would wait on itself.
    constexpr size_t kSums = 4;
    std::vector<uint32_t> in_l2s(std::max(owners, world.caches.owners()) * kSums);
    std::vector<double> lines(2 * owners);
    for (L3Domain& domain : world.caches.domains()) {
      for (size_t owner = 0; owner < std::min(owners, domain.held_lines.size()); ++owner)
        lines[owner] += domain.held_lines[owner];
      size_t turn = 0;
      for (unsigned core = 0; core < domain.cores; ++core)
        if (const auto& l2 = domain.l2s[core])
          l2->each_line([&](Line, auto& entry) { ++in_l2s[entry.owner * kSums + ++turn % kSums]; });
    }
    for (size_t index = 0; index < owners * kSums; ++index)
      lines[owners + index / kSums] += in_l2s[index];
    return lines;
  }

  // Simulated lines in the LLC, by domain, slice, stripe and owner.
  std::vector<double> occupancy_by_part(size_t owners) {
    const Geometry& geometry = world.caches.geometry();
    const size_t each_domain = geometry.slices * kStripes * owners;
    std::vector<double> lines(world.caches.domains().size() * each_domain);
    double* own = lines.data();
    for (L3Domain& domain : world.caches.domains()) {
      for (uint32_t home = 0; home < geometry.llc_sets() && !domain.class_masks.empty(); ++home) {
        double* part = own + (home / geometry.slice_sets * kStripes + home % kStripes) * owners;
        for (WayBits left = domain.llc.state(home).full; left; left &= left - 1)
          if (const Owner owner = domain.llc.owners(home)[lowest_bit(left)]; owner < owners)
            ++part[owner];
      }
      own += each_domain;
    }
    return lines;
  }

  World world;
  int64_t step_ns;

 private:
  void load_memories(double elapsed_ns) {
    auto domain = world.caches.domains().begin();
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
