// A recording as one core runs it: its own threads, with their overlap and their TLB misses.
#pragma once

#include <optional>

#include "traces/streams/overlap.hpp"
#include "traces/streams/tlb.hpp"

namespace waylab {

class CoreView {
 public:
  // Of `cores` that share the pages, this one runs the threads whose number leaves `core` over.
  CoreView(uint32_t core, uint32_t cores, double extra_instructions_per_access,
           std::optional<Overlap> overlap, std::optional<Tlb> tlb)
      : core_(core),
        cores_(cores),
        extra_instructions_(extra_instructions_per_access),
        overlap_(std::move(overlap)),
        tlb_(std::move(tlb)) {}

  void adapt(Chunk& chunk) {
    if (cores_ > 1) keep_own_threads(chunk);
    if (extra_instructions_ > 0)
      for (Access& access : chunk.accesses) {
        access.instructions += access.accesses * extra_instructions_;
        chunk.instructions += access.accesses * extra_instructions_;
      }
    if ((chunk.has_dependences &= overlap_.has_value())) overlap_->assign(chunk.accesses);
    if (tlb_) tlb_->translate(chunk);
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

  uint32_t core_, cores_;
  float extra_instructions_;
  std::optional<Overlap> overlap_;
  std::optional<Tlb> tlb_;
};

}  // namespace waylab
