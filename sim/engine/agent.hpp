// Anything that acts on the caches as time passes, and what it counts.
#pragma once

#include <cstring>

#include "models/kernel/hierarchy.hpp"
#include "sim/engine/counters.hpp"
#include "sim/engine/region.hpp"
#include "sim/engine/timing.hpp"

namespace waylab {

// Latencies from 1 ns up, in 32 buckets an octave: a float's exponent and top five mantissa bits.
struct LatencyBuckets {
  static constexpr unsigned kCount = 32 * 34;

  static unsigned of(float ns) {
    uint32_t bits;
    ns = std::max(ns, 1.0f);
    std::memcpy(&bits, &ns, sizeof bits);
    return std::min((bits >> 18) - 127 * 32, kCount - 1);
  }

  static double middle_ns(unsigned bucket) {
    return std::ldexp(1 + (bucket % 32 + 0.5) / 32, bucket / 32);
  }
};

// A hardware thread or a device, as the engine sees it.
struct Port : ThreadTiming {
  Requester requester;
  unsigned domain;
  std::array<double, kProgressCounters> progress{};
  std::vector<double> latencies{};  // by bucket, where operations queue
};

// What agents act on.
struct World {
  Hierarchy caches;
  std::shared_ptr<AddressSpace> addresses;
  Timing timing;
  std::vector<Memory> memories;   // neighbouring L3 domains may share one
  double now_cycles = 0;          // the start of the step
  uint64_t work = 0;              // simulated accesses, and other steps of about that cost
  bool skipping = false;          // the caches stand still, and outcomes are drawn from past ones
  bool has_just_skipped = false;  // and simulated nothing since
  uint64_t changes = 0;           // of masks or tenants, which make past outcomes out of date
  std::array<Request, kMostRequests + kLookahead> requests{};  // for whichever core's turn it is

  size_t memory_of(unsigned domain) const { return domain / timing.domains_per_memory; }

  Stalls stalls(const Port& port, double loads_in_flight, double work_cycles,
                double chains_in_flight = 1) const {
    const double memory_ns = port.remote_memory_ns ? port.remote_memory_ns
                                                   : memories[memory_of(port.domain)].latency_ns();
    return {timing, port, memory_ns, loads_in_flight, work_cycles, chains_in_flight};
  }

  double cycles_per_instruction(const Port& port) const {
    return timing.cycles_per_instruction * port.issue_slowdown;
  }

  // Returns the cycles for which memory holds a device up, over the accesses that `transfer` makes.
  template <class Transfer>
  double wait_for_memory(const Port& device, Transfer transfer) {
    const double& lines = device.requester.domain->memory_lines;
    const double before = lines;
    transfer();
    return memories[memory_of(device.domain)].carry_for_device(lines - before) *
           timing.cycles_per_ns;
  }
};

class Agent {
 public:
  virtual ~Agent() = default;
  virtual void run(World& world, double until_cycles) = 0;
  // Passes the time from `world.now_cycles` on without touching the caches.
  virtual void skip(World& world, double until_cycles) = 0;

  bool finished = false;
};

}  // namespace waylab
