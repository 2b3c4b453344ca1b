// Requests that arrive open-loop, and wait in one line for whichever core is free first.
#pragma once

#include <deque>
#include <limits>
#include <optional>

#include "sim/engine/service_data.hpp"

namespace waylab {

// What a request asks for, on average.
struct Demand {
  double instructions, lookups, packets;
  // A long request goes to the caches in pieces of at most this size, so that it presses evenly.
  double piece_instructions, piece_lookups;
  double lookups_in_flight;
  double variation;  // the share of its size that is exponentially distributed
  bool poisson;
  // For an even flow that stands in for requests which overtake each other. Its cores would
  // otherwise keep their turns, and each buffer would always go to the same one.
  bool swaps_cores;
  std::shared_ptr<Store> store;
  std::optional<std::shared_ptr<Inbox>> inbox;
};

// What a service reports about itself.
struct RequestCounts {
  double offered = 0, completed = 0, drops = 0, summed_fill = 0, summed_latency_ns = 0, busy_ns = 0;
  std::vector<double> latencies = std::vector<double>(LatencyBuckets::kCount);
};

// A queue that does not touch the caches draws every stall from those of one that does, so it can
// run through time that the engine skips.
class RequestQueue final : public Agent {
 public:
  RequestQueue(double now_cycles, bool touches_caches, uint64_t key)
      : touches_caches_(touches_caches),
        now_cycles_(now_cycles),
        arrivals_(key),
        sizes_(keyed_hash(key, 1)),
        pauses_(keyed_hash(key, 2)),
        draws_(keyed_hash(key, 3)) {}

  // Requests that are waiting already keep their size.
  void configure(Demand demand, size_t capacity) {
    demand_ = std::move(demand);
    capacity_ = capacity;
    timed_pieces_ = 0;
  }

  void set_rate(const World& world, double requests_per_ns) {
    if (gap_cycles_ < kForever) gaps_to_next_ = (next_arrival_cycles_ - now_cycles_) / gap_cycles_;
    gap_cycles_ = requests_per_ns > 0 ? world.timing.cycles_per_ns / requests_per_ns : kForever;
    next_arrival_cycles_ =
        requests_per_ns > 0 ? now_cycles_ + gaps_to_next_ * gap_cycles_ : kForever;
  }

  // A request that loses its core goes back to the head of the line.
  void set_cores(const std::vector<std::shared_ptr<Port>>& cores) {
    for (size_t index = cores.size(); index < workers_.size(); ++index)
      if (workers_[index].request) waiting_.push_front(*workers_[index].request);
    workers_.resize(cores.size(), {nullptr, now_cycles_, now_cycles_, {}});
    for (size_t index = 0; index < cores.size(); ++index) workers_[index].core = cores[index];
  }

  RequestCounts take_counts() { return std::exchange(counts_, {}); }

  void run(World& world, double until_cycles) override {
    while (true) {
      const auto [worker, start_cycles] = next_turn();
      while (next_arrival_cycles_ <= start_cycles && next_arrival_cycles_ < until_cycles)
        arrive(world);
      if (start_cycles >= until_cycles) break;
      serve(world, *worker, start_cycles);
    }
    now_cycles_ = std::max(now_cycles_, until_cycles);
    if (touches_caches_) return;
    demand_.store->outcomes.note_report();
    if (demand_.inbox) (*demand_.inbox)->outcomes.note_report();
  }

  // The work that waits for each core.
  double backlog_ns(const World& world) const {
    const double cycles = waiting_.size() * piece_cycles_ / std::max<size_t>(workers_.size(), 1);
    return cycles / world.timing.cycles_per_ns;
  }

  // Until the backlog is gone, if it shrinks.
  double draining_ns(const World& world) const {
    const double growth = growth_per_cycle();
    return growth < 0 ? waiting_.size() / -growth / world.timing.cycles_per_ns : kForever;
  }

  // For a queue that touches the caches: a backlog grows or shrinks as a fluid, and what was due
  // is due as much later.
  void skip(World& world, double until_cycles) override {
    const double cycles = until_cycles - world.now_cycles;
    if (!waiting_.empty())
      set_backlog(std::clamp<double>(waiting_.size() + growth_per_cycle() * cycles, 0, capacity_));
    now_cycles_ += cycles;
    next_arrival_cycles_ += cycles;
    for (Request& request : waiting_) request.arrival_cycles += cycles;
    for (Worker& worker : workers_) {
      worker.free_cycles += cycles;
      worker.pause_cycles += cycles;
    }
  }

 private:
  static constexpr double kForever = std::numeric_limits<double>::infinity();
  static constexpr double kLineInstructions = 8;
  static constexpr double kRecentPieces = 4096, kSwapChance = 0.125;

  struct Request {
    double arrival_cycles;
    double instructions;  // that are left
    uint64_t lookups;
    std::optional<uint32_t> unread_buffer;
  };

  struct Worker {
    std::shared_ptr<Port> core;
    double free_cycles, pause_cycles;
    std::optional<Request> request;  // that it is in the middle of
  };

  std::pair<Worker*, double> next_turn() {
    Worker *idle = nullptr, *busy = nullptr;
    double idle_cycles = kForever, busy_cycles = kForever;
    for (Worker& worker : workers_) {
      if (!worker.request) {
        idle = worker.free_cycles < idle_cycles ? &worker : idle;
        idle_cycles = std::min(worker.free_cycles, idle_cycles);
      } else if (worker.free_cycles < busy_cycles) {
        busy = &worker;
        busy_cycles = worker.free_cycles;
      }
    }
    if (waiting_.empty()) idle_cycles = std::max(idle_cycles, next_arrival_cycles_);
    return busy_cycles < idle_cycles
               ? std::pair{busy, busy_cycles}
               : std::pair{idle, std::max(idle_cycles, head_arrival_cycles())};
  }

  // Of the backlog, while every core is busy.
  double growth_per_cycle() const {
    return piece_cycles_ > 0 ? 1 / gap_cycles_ - workers_.size() / piece_cycles_ : 0;
  }

  void set_backlog(size_t requests) {
    for (; waiting_.size() > requests; waiting_.pop_back())
      if (const auto buffer = waiting_.back().unread_buffer; buffer && demand_.inbox)
        (*demand_.inbox)->discard(*buffer);
    while (waiting_.size() < requests) {
      waiting_.push_back(new_request(now_cycles_));
      if (demand_.inbox) waiting_.back().unread_buffer = Inbox::kNotSimulated;
    }
  }

  Request new_request(double arrival_cycles) {
    const double size = 1 - demand_.variation + exponential(sizes_, demand_.variation);
    const uint64_t lookups = demand_.lookups * size + sizes_.fraction();
    return {arrival_cycles, demand_.instructions * size, lookups, {}};
  }

  double head_arrival_cycles() const {
    return waiting_.empty() ? 0 : waiting_.front().arrival_cycles;
  }

  void arrive(World& world) {
    Request request = new_request(next_arrival_cycles_);
    next_arrival_cycles_ += demand_.poisson ? arrivals_.exponential(gap_cycles_) : gap_cycles_;
    ++counts_.offered;
    counts_.summed_fill += double(waiting_.size()) / capacity_;
    world.work += touches_caches_;
    if (waiting_.size() >= capacity_) {
      ++counts_.drops;
      return;
    }
    if (demand_.inbox)
      request.unread_buffer = touches_caches_ ? (*demand_.inbox)->receive(world, demand_.packets)
                                              : Inbox::kNotSimulated;
    waiting_.push_back(request);
  }

  void serve(World& world, Worker& worker, double start_cycles) {
    if (!worker.request) {
      worker.request = waiting_.front();
      waiting_.pop_front();
    }
    Request& request = *worker.request;
    const double cycles = touches_caches_ ? perform_piece(world, *worker.core, request)
                                          : draw_whole(world, *worker.core, request);
    counts_.busy_ns += cycles / world.timing.cycles_per_ns;
    worker.free_cycles = after_pauses(world.timing, worker, start_cycles, start_cycles + cycles);
    if (touches_caches_) {
      timed_pieces_ = std::min(timed_pieces_ + 1, kRecentPieces);
      piece_cycles_ += (worker.free_cycles - start_cycles - piece_cycles_) / timed_pieces_;
    }
    if (demand_.swaps_cores && draws_.fraction() < kSwapChance)
      std::swap(worker.core, workers_[draws_.below(workers_.size())].core);
    if (request.instructions > 0) return;
    const double ns = (worker.free_cycles - request.arrival_cycles) / world.timing.cycles_per_ns;
    ++counts_.completed;
    ++counts_.latencies[LatencyBuckets::of(ns)];
    counts_.summed_latency_ns += ns;
    worker.request.reset();
  }

  double draw_whole(const World& world, const Port& core, Request& request) {
    const auto draw = [&](const Outcomes& outcomes, uint64_t operations) {
      return world.has_just_skipped ? outcomes.draw(operations, draws_)
                                    : outcomes.draw_unreported(operations, draws_);
    };
    double cycles = std::exchange(request.instructions, 0) * world.cycles_per_instruction(core) +
                    draw(demand_.store->outcomes, request.lookups);
    if (!demand_.inbox) return cycles;
    cycles += draw((*demand_.inbox)->outcomes, 1);
    return cycles + (*demand_.inbox)->waits.draw(1, draws_);
  }

  double perform_piece(World& world, Port& core, Request& request) {
    const double cycles_per_instruction = world.cycles_per_instruction(core);
    const double pieces = std::ceil(std::max({1.0, request.lookups / demand_.piece_lookups,
                                              request.instructions / demand_.piece_instructions}));
    const uint64_t lookups = std::ceil(request.lookups / pieces);
    const double instructions = request.instructions / pieces;
    const Stalls stalls = world.stalls(core, 1, kLineInstructions * cycles_per_instruction,
                                       demand_.lookups_in_flight);
    double stalled = demand_.store->look_up(world, core, stalls, lookups, draws_);
    if (const auto buffer = std::exchange(request.unread_buffer, {}); buffer && demand_.inbox)
      stalled += (*demand_.inbox)->read(world, core, stalls, *buffer, demand_.packets, draws_);
    request.lookups -= lookups;
    request.instructions -= instructions;
    const double cycles = instructions * cycles_per_instruction + stalled;
    core.progress[kInstructions] += instructions;
    core.progress[kStallCycles] += stalled;
    core.progress[kCycles] += cycles;
    core.progress[kBusyCycles] += cycles;
    return cycles;
  }

  // The platform's pauses, as for an interrupt, come whether or not the core is busy.
  double after_pauses(const Timing& timing, Worker& worker, double start_cycles,
                      double end_cycles) {
    while (worker.pause_cycles < end_cycles) {
      const double cycles = pauses_.exponential(timing.pause_ns) * timing.cycles_per_ns;
      end_cycles += std::clamp(worker.pause_cycles + cycles - start_cycles, 0.0, cycles);
      worker.pause_cycles +=
          cycles + pauses_.exponential(timing.pause_gap_ns) * timing.cycles_per_ns;
    }
    return end_cycles;
  }

  static double exponential(Random& random, double mean) {
    return mean > 0 ? random.exponential(mean) : 0;
  }

  bool touches_caches_;
  double now_cycles_;
  Random arrivals_, sizes_, pauses_, draws_;
  Demand demand_{};
  size_t capacity_ = 1;
  double gap_cycles_ = kForever, next_arrival_cycles_ = kForever, gaps_to_next_ = 0.5;
  double piece_cycles_ = 0, timed_pieces_ = 0;  // a recent mean, and of how many
  std::deque<Request> waiting_;
  std::vector<Worker> workers_;
  RequestCounts counts_;
};

}  // namespace waylab
