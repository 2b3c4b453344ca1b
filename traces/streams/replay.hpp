// A trace as a stream: chunk by chunk in constant memory, or from memory if it is short.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "traces/files/chunk.hpp"

namespace waylab {

class Replay final : public Stream {
 public:
  // Gives the next chunk, or null at the end of a pass; the call after that starts another pass.
  using Reader = std::function<std::shared_ptr<Chunk>()>;

  Replay(Reader reader, std::shared_ptr<Pages> pages, bool sampled, bool loops)
      : reader_(std::move(reader)), pages_(std::move(pages)), sampled_(sampled), loops_(loops) {}

  Batch next() override {
    if (!advance()) {
      ++passes_;
      position_ = 0;
      if (!loops_ || !takes_time_ || !advance()) return {};
    }
    return current_.batch;
  }

  long passes() const override { return passes_; }

 private:
  static constexpr size_t kMostRemembered = 1 << 20;  // accesses, of 16 bytes each

  struct Part {
    std::shared_ptr<Chunk> chunk;
    Batch batch;
  };

  bool advance() {
    if (passes_ > 0 && !remembered_.empty()) {
      if (position_ == remembered_.size()) return false;
      current_ = remembered_[position_++];
      return true;
    }
    std::shared_ptr<Chunk> chunk;
    do {
      if (!(chunk = reader_())) return false;
      pages_->map(chunk->first_new_page, chunk->new_pages);
    } while (chunk->accesses.empty());
    current_ = prepare(std::move(chunk));
    if (loops_ && passes_ == 0) remember();
    return true;
  }

  void remember() {
    first_pass_accesses_ += current_.batch.count;
    if (first_pass_accesses_ > kMostRemembered) return remembered_.clear();
    current_.chunk->turns = std::vector<Chunk::Turn>();
    current_.chunk->accesses.shrink_to_fit();
    current_.batch.accesses = current_.chunk->accesses.data();
    remembered_.push_back(current_);
  }

  Part prepare(std::shared_ptr<Chunk> chunk) {
    std::vector<Access>& accesses = chunk->accesses;
    takes_time_ |= chunk->instructions > 0;
    const size_t past_l1 = accesses.size() - chunk->quiet_entries;
    if (sampled_) keep_wanted(accesses);
    // The weight is the sample's, not the chunk's own share of kept accesses, which a few hot lines
    // in or out of the sample would sway.
    const double weight =
        sampled_ && past_l1 ? kLinesPerPage / count_bits(pages_->wanted_lines(0)) : 1;
    const double instructions = std::max(chunk->instructions, 1.0);
    const Batch batch{accesses.data(),
                      accesses.size(),
                      weight,
                      chunk->instructions / std::max<size_t>(past_l1, 1),
                      {chunk->mispredictions / instructions, chunk->tlb_refills / instructions},
                      chunk->has_walks,
                      chunk->has_dependences};
    return {std::move(chunk), batch};
  }

  // Drops unwanted accesses; the next one kept takes over their instructions.
  void keep_wanted(std::vector<Access>& accesses) const {
    Access passed{0, 0, 0, Operation::none, Pace::posted, {}};
    size_t length = 0;
    for (Access access : accesses) {
      access.instructions = passed.instructions += access.instructions;
      access.accesses = passed.accesses += access.accesses;
      const bool quiet = access.operation == Operation::none;
      if (!quiet && !pages_->wants(access.line)) continue;
      accesses[length++] = access;
      passed.instructions = passed.accesses = 0;
    }
    accesses.resize(length);
    if (passed.instructions > 0 || passed.accesses > 0 || !length) accesses.push_back(passed);
  }

  Reader reader_;
  std::shared_ptr<Pages> pages_;
  bool sampled_, loops_;
  bool takes_time_ = false;  // or else looping would never end
  long passes_ = 0;
  Part current_;
  std::vector<Part> remembered_;
  size_t position_ = 0, first_pass_accesses_ = 0;
};

}  // namespace waylab
