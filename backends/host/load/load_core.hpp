// A real core that runs a stream: a load or a store for each access, and arithmetic between them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <memory>
#include <thread>

#include "backends/host/load/real_pages.hpp"
#include "models/kernel/simd.hpp"

namespace waylab {

// Hides a value from the optimizer, which must then compute it as written.
inline void keep(uint64_t& value) { asm volatile("" : "+r"(value)); }

inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class LoadCore {
 public:
  // `tally` is two running totals in shared memory: accesses, and seconds.
  LoadCore(std::shared_ptr<RealPages> pages, std::shared_ptr<Stream> stream, double loads_in_flight,
           double own_stalls_per_instruction, double* tally)
      : pages_(std::move(pages)),
        stream_(std::move(stream)),
        loads_in_flight_(loads_in_flight),
        own_stalls_(own_stalls_per_instruction),
        tally_(tally) {}

  // Returns true at the stream's end, or false once stopped.
  bool run() {
    for (double before = seconds_now(); !stopped_.load(std::memory_order_relaxed);) {
      if (!batch_.count) batch_ = stream_->next();
      if (batch_.count)
        tally_[0] = tally_[0] + execute();
      else if (stream_->waits())
        std::this_thread::yield();
      else
        return true;
      const double now = seconds_now();
      tally_[1] = tally_[1] + (now - before);
      before = now;
    }
    return false;
  }

  void stop() { stopped_ = true; }

 private:
  static constexpr unsigned kMostChains = 64;
  static constexpr size_t kStintAccesses = 1024;
  static constexpr float kStintInstructions = 1e6;
  static constexpr float kOwnInstructions = 48;  // to generate and perform one access
  static constexpr float kRoundInstructions = 8, kMultiplyCycles = 3;

  // A line's first word is always 0, so adding it to a later address makes that load wait for this
  // one. So many such chains are that many loads in flight.
  double execute() {
    const Access* access = batch_.accesses;
    const Access* const end = access + std::min(batch_.count, kStintAccesses);
    const RealPages& pages = *pages_;
    std::array<uint64_t, kMostChains> loaded{};
    const unsigned chains =
        std::clamp<long>(std::lround(batch_.overlap_or(loads_in_flight_)), 1, kMostChains);
    unsigned chain = 0;
    float accesses = 0, instructions = 0;
    for (; access < end && instructions < kStintInstructions; ++access) {
      accesses += access->accesses;
      instructions += access->instructions;
      if (access->instructions > kOwnInstructions) compute(access->instructions - kOwnInstructions);
      if (own_stalls_ > 0) stall(access->instructions * own_stalls_);
      if (access->operation > Operation::store) {
        if (access->operation <= Operation::flush)
          hint(pages.line(access->line), access->operation);
        continue;
      }
      char* line = pages.line(access->line);
      if (access->pace == Pace::streamed || access->pace == Pace::posted) {
        touch(line, access->operation);
        continue;
      }
      chain = access->pace == Pace::dependent || chain + 1 == chains ? 0 : chain + 1;
      loaded[chain] = touch(line + loaded[chain], access->operation);
    }
    batch_.count -= access - batch_.accesses;
    batch_.accesses = access;
    return accesses;
  }

  static uint64_t touch(char* line, Operation operation) {
    volatile uint64_t* words = reinterpret_cast<uint64_t*>(line);
    const uint64_t zero = words[0];
    if (operation == Operation::store) words[1] = words[1] + 1;
    return zero;
  }

  // Other machines than x86 leave out a flush, and store through the cache.
  static void hint(char* line, Operation operation) {
    if (operation == Operation::prefetch) return __builtin_prefetch(line);
#ifdef __x86_64__
    if (operation == Operation::flush) return _mm_clflush(line);
    for (unsigned offset = 0; offset < kLineBytes; offset += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(line + offset), _mm_setzero_si128());
#else
    if (operation != Operation::flush) touch(line, Operation::store);
#endif
  }

  // Eight instructions in four cycles, as the simulator's core runs them.
  static void compute(float instructions) {
    uint64_t slow = 1, fast = 1, step = 1;
    keep(step);
    for (auto rounds = int64_t(instructions / kRoundInstructions); rounds > 0; --rounds) {
      keep(slow += step), keep(slow += step), keep(slow += step), keep(slow += step);
      keep(fast += step), keep(fast += step);
    }
  }

  void stall(float cycles) {
    uint64_t product = product_;
    for (owed_cycles_ += cycles; owed_cycles_ >= kMultiplyCycles * 8;) {
      const auto multiplies = int64_t(owed_cycles_ / kMultiplyCycles);
      owed_cycles_ -= multiplies * double{kMultiplyCycles};
      for (int64_t done = 0; done < multiplies; ++done) keep(product *= product);
    }
    product_ = product;
  }

  std::shared_ptr<RealPages> pages_;
  std::shared_ptr<Stream> stream_;
  double loads_in_flight_;
  float own_stalls_;
  volatile double* tally_;
  std::atomic<bool> stopped_ = false;
  Batch batch_;
  double owed_cycles_ = 0;
  uint64_t product_ = 1;
};

}  // namespace waylab
