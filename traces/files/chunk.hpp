// A stretch of a trace after L1, whichever format it came from.
#pragma once

#include <stdexcept>
#include <string>

#include "models/kernel/simd.hpp"
#include "traces/streams/stream.hpp"

namespace waylab {

// A trace that cannot be read. The message gives the cause; Python adds the file and the place.
struct TraceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

constexpr uint32_t kMostTracePages = 1 << 24;  // 64 GiB
constexpr uint32_t kMostTraceThreads = 4096;

// Pages and threads are numbered from 0 in the order of their first use.
struct Chunk {
  struct Turn {  // of one thread, up to the access before `end`
    uint32_t thread, end;
  };

  std::vector<Access> accesses;
  std::vector<Turn> turns;
  size_t first_new_page = 0;
  std::vector<uint64_t> new_pages;
  double instructions = 0;
  size_t quiet_entries = 0;      // those whose operation is none
  bool has_dependences = false;  // its entries have producers, and its branches were predicted
  uint32_t mispredictions = 0;
  uint32_t tlb_refills = 0;  // this and the next are known once it has been through a core's TLBs
  bool has_walks = false;
  size_t past_l1 = 0;  // its accesses, before any were dropped from a sample
  double weight = 1;   // for how many of those each stands

  void end_turn(uint32_t thread, size_t end) {
    if (end == (turns.empty() ? 0 : turns.back().end)) return;
    if (turns.empty() || turns.back().thread != thread) turns.push_back({thread, 0});
    turns.back().end = end;
  }

  void append(const Chunk& next) {
    for (const Turn& turn : next.turns) end_turn(turn.thread, accesses.size() + turn.end);
    accesses.insert(accesses.end(), next.accesses.begin(), next.accesses.end());
    new_pages.insert(new_pages.end(), next.new_pages.begin(), next.new_pages.end());
    instructions += next.instructions;
    quiet_entries += next.quiet_entries;
    has_dependences |= next.has_dependences;
    mispredictions += next.mispredictions;
  }
};

// What gets past L1 over a whole trace. Every line does, when it is first used.
class Census {
 public:
  void add(const Chunk& chunk) {
    used_by_page_.resize(chunk.first_new_page + chunk.new_pages.size());
    for (const Access& access : chunk.accesses) {
      if (access.operation > Operation::prefetch) continue;
      if (access.operation != Operation::prefetch)
        ++(access.pace == Pace::posted ? write_backs : misses);
      used_by_page_.at(access.line / kLinesPerPage) |= uint64_t{1} << access.line % kLinesPerPage;
    }
  }

  size_t pages() const { return used_by_page_.size(); }

  uint64_t lines() const {
    uint64_t total = 0;
    for (const uint64_t used : used_by_page_) total += count_bits(used);
    return total;
  }

  uint64_t misses = 0, write_backs = 0;

 private:
  std::vector<uint64_t> used_by_page_;
};

}  // namespace waylab
