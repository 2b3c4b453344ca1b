// How long things take, and what a core waits for each kind of access.
#pragma once

#include <array>

#include "sim/engine/memory.hpp"
#include "traces/streams/stream.hpp"

namespace waylab {

struct Timing {
  double cycles_per_ns;
  double cycles_per_instruction;
  double l2_cycles, llc_cycles, peer_l2_cycles, hidden_cycles;
  double other_socket_ns;
  double reads_in_flight, prefetches_in_flight;
  double misprediction_cycles, tlb_refill_cycles;
  double walk_cycles;  // beside the read of the page table's entry
  LatencyCurve loaded_latency;
  double pause_gap_ns, pause_ns;        // the means of two exponential distributions
  double send_packet_ns, send_line_ns;  // what one NIC queue takes to read what it sends
  unsigned domains_per_memory;
};

// How one hardware thread differs from the platform's mean, for the time being.
struct ThreadTiming {
  double mba_delay_ns = 0;
  double remote_memory_ns = 0;  // the latency of its memory, if that is on another socket
  double llc_extra_cycles = 0;  // for the distance to the slices in which it hits
  double issue_slowdown = 1;    // by its sibling's instructions
  double window_share = 1;      // that its sibling leaves it
};

// Cycles that a core stalls for one access, by its pace and where its line was.
class Stalls {
 public:
  struct Cycles {
    double all, on_miss;  // the second is 0 unless the LLC missed

    Cycles& operator+=(const Cycles& more) {
      return *this = {all + more.all, on_miss + more.on_miss};
    }
    Cycles operator*(double times) const { return {all * times, on_miss * times}; }
  };

  // A page walk has the pace of its access, plus this.
  static constexpr uint8_t kWalk = kPaces;

  // MBA lets one request through every `mba_delay_ns`, so a lone one waits half of that.
  // `work_cycles` is what the core does between accesses anyway. Loads wait for each other only
  // within one of the `chains_in_flight`.
  Stalls(const Timing& timing, const ThreadTiming& thread, double memory_ns, double loads_in_flight,
         double work_cycles, double chains_in_flight) {
    const double gate_cycles = thread.mba_delay_ns * timing.cycles_per_ns;
    const double hidden_cycles = timing.hidden_cycles * thread.window_share * thread.issue_slowdown;
    const double each_load = 1 / loads_in_flight, each_read = 1 / timing.reads_in_flight;
    const std::pair<Source, double> latencies[] = {
        {Source::l2, timing.l2_cycles},
        {Source::llc, std::max(timing.llc_cycles + thread.llc_extra_cycles, timing.l2_cycles)},
        {Source::peer_l2, timing.peer_l2_cycles},
        {Source::other_socket, timing.other_socket_ns * timing.cycles_per_ns},
        {Source::memory, memory_ns * timing.cycles_per_ns + gate_cycles / 2}};
    for (const auto& [source, latency] : latencies) {
      const double gap_cycles = source == Source::memory ? gate_cycles : 0;
      const auto stall_with = [&, latency = latency](double share) {
        return std::max(std::max(latency * share, gap_cycles) - work_cycles, 0.0);
      };
      // The L2's prefetcher has a deeper queue than L1, which only a long way off makes use of.
      const double each_prefetch =
          source > Source::peer_l2 ? 1 / timing.prefetches_in_flight : each_read;
      const double least = stall_with(std::min(each_read, std::max(each_load, each_prefetch)));
      least_cycles_[unsigned(source)] = least;
      set(Pace::overlapped, source, std::max((latency - hidden_cycles) * each_load, least));
      set(Pace::dependent, source, std::max(latency / chains_in_flight, stall_with(each_read)));
      set(Pace::streamed, source, stall_with(each_prefetch));
      if (source == Source::memory) set(Pace::posted, source, stall_with(each_prefetch));
      // A walk's read takes a fill buffer and a turn at MBA's gate too, after its access's.
      const auto second_stall_with = [&, latency = latency](double share) {
        const double each = std::max(latency * share, gap_cycles);
        return std::clamp(2 * each - work_cycles, 0.0, each);
      };
      const double least_walk = least_walk_cycles_[unsigned(source)] = second_stall_with(each_read);
      const double walk = timing.walk_cycles + latency;
      set(Pace::overlapped, source, std::max(walk * each_load, least_walk), kWalk);
      set(Pace::dependent, source, std::max(walk / chains_in_flight, least_walk), kWalk);
      // A prefetcher asks for the next page early, so these wait only at the gate.
      set(Pace::streamed, source, second_stall_with(0), kWalk);
      set(Pace::posted, source, second_stall_with(0), kWalk);
    }
  }

  const Cycles& of(Pace pace, Source source) const { return of(uint8_t(pace), source); }
  const Cycles& of(uint8_t pace, Source source) const { return cycles_[unsigned(source)][pace]; }

  Cycles sum(const Request* request, const Request* end) const {
    Cycles total{};
    for (; request < end; ++request) total += of(request->pace, request->source);
    return total;
  }

  // However many loads are in flight.
  double least_cycles(Source source) const { return least_cycles_[unsigned(source)]; }
  double least_walk_cycles(Source source) const { return least_walk_cycles_[unsigned(source)]; }

 private:
  void set(Pace pace, Source source, double cycles, uint8_t walk = 0) {
    cycles_[unsigned(source)][unsigned(pace) + walk] = {cycles,
                                                        source > Source::peer_l2 ? cycles : 0};
  }

  std::array<std::array<Cycles, 2 * kPaces>, kSources> cycles_{};
  std::array<double, kSources> least_cycles_{}, least_walk_cycles_{};
};

}  // namespace waylab
