// A recording as one core runs it: its own threads, with their overlap and their TLB misses, and
// only the lines that are simulated.
#pragma once

#include <optional>

#include "traces/streams/overlap.hpp"
#include "traces/streams/tlb.hpp"

namespace waylab {

class CoreView {
 public:
  // Of `cores` that share the pages, this one runs the threads whose number leaves `core` over.
  CoreView(uint32_t core, uint32_t cores, double extra_instructions_per_access,
           std::optional<Overlap> overlap, std::optional<Tlb> tlb, std::optional<LineFilter> filter)
      : core_(core),
        cores_(cores),
        extra_instructions_(extra_instructions_per_access),
        overlap_(std::move(overlap)),
        tlb_(std::move(tlb)),
        filter_(std::move(filter)) {}

  void adapt(Chunk& chunk) {
    if (cores_ > 1) keep_own_threads(chunk);
    if (extra_instructions_ > 0)
      for (Access& access : chunk.accesses) {
        access.instructions += access.accesses * extra_instructions_;
        chunk.instructions += access.accesses * extra_instructions_;
      }
    if ((chunk.has_dependences &= overlap_.has_value())) overlap_->assign(chunk.accesses);
    if (tlb_) tlb_->translate(chunk);
    chunk.turns = std::vector<Chunk::Turn>();
    chunk.past_l1 = chunk.accesses.size() - chunk.quiet_entries;
    if (filter_) keep_wanted(chunk);
    if (chunk.accesses.capacity() > 2 * chunk.accesses.size()) chunk.accesses.shrink_to_fit();
  }

  std::optional<Tlb> tlb() const { return tlb_; }

 private:
  void keep_own_threads(Chunk& chunk) const {
    size_t length = 0, index = 0;
    const double all_instructions = std::max(std::exchange(chunk.instructions, 0), 1.0);
    chunk.quiet_entries = 0;
    for (const Chunk::Turn& turn : chunk.turns) {
      if (turn.thread % cores_ != core_) index = turn.end;
      for (; index < turn.end; ++index) {
        const Access& access = chunk.accesses[length++] = chunk.accesses[index];
        chunk.instructions += access.instructions;
        chunk.quiet_entries += access.operation == Operation::none;
      }
    }
    chunk.accesses.resize(length);
    chunk.mispredictions *= chunk.instructions / all_instructions;
  }

  // The next access that is kept takes over the instructions of those that are dropped.
  void keep_wanted(Chunk& chunk) {
    for (const uint64_t page : chunk.new_pages) wanted_.push_back(filter_->wanted_lines(page));
    std::vector<Access>& accesses = chunk.accesses;
    if (accesses.empty()) return;
    Access passed{0, 0, 0, Operation::none, Pace::posted, {}};
    size_t length = 0;
    for (const Access& access : accesses) {
      passed.instructions += access.instructions;
      passed.accesses += access.accesses;
      const bool quiet = access.operation == Operation::none;
      if (!quiet && !(wanted_[access.line / kLinesPerPage] >> access.line % kLinesPerPage & 1))
        continue;
      Access& kept = accesses[length++] = access;
      kept.instructions = std::exchange(passed.instructions, 0);
      kept.accesses = std::exchange(passed.accesses, 0);
    }
    accesses.resize(length);
    if (passed.instructions > 0 || passed.accesses > 0 || !length) accesses.push_back(passed);
    // The weight is the sample's, not the chunk's own share of kept accesses, which a few hot lines
    // in or out of the sample would sway.
    if (chunk.past_l1) chunk.weight = kLinesPerPage / count_bits(wanted_.front());
  }

  uint32_t core_, cores_;
  float extra_instructions_;
  std::optional<Overlap> overlap_;
  std::optional<Tlb> tlb_;
  std::optional<LineFilter> filter_;
  std::vector<uint64_t> wanted_;  // by page
};

}  // namespace waylab
