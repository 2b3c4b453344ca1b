// A trace as a stream: chunk by chunk in constant memory, or from memory if it is short.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "traces/files/chunk.hpp"
#include "traces/streams/pass_barrier.hpp"

namespace waylab {

class Replay final : public Stream {
 public:
  // Gives the next chunk, or null at the end of a pass; the call after that starts another pass.
  // Chunks have been through a CoreView, and other runs may be reading them too.
  using Reader = std::function<std::shared_ptr<Chunk>()>;

  // It is this `core` of the `barrier`'s.
  Replay(Reader reader, std::shared_ptr<Pages> pages, bool loops,
         std::shared_ptr<PassBarrier> barrier, size_t core)
      : reader_(std::move(reader)),
        pages_(std::move(pages)),
        loops_(loops),
        barrier_(std::move(barrier)),
        core_(core) {}

  Batch next() override {
    if (!is_between_passes_) {
      if (advance()) return current_.batch;
      barrier_->arrive(core_, ++passes_);
      position_ = 0;
    }
    is_between_passes_ = loops_ && takes_time_ && !barrier_->all_have_made(passes_);
    if (is_between_passes_) return {};
    if (loops_ && takes_time_ && advance()) return current_.batch;
    barrier_->leave(core_);
    return {};
  }

  bool waits() const override { return is_between_passes_; }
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
    remembered_.push_back(current_);
  }

  Part prepare(std::shared_ptr<Chunk> chunk) {
    takes_time_ |= chunk->instructions > 0;
    const double instructions = std::max(chunk->instructions, 1.0);
    const Batch batch{chunk->accesses.data(),
                      chunk->accesses.size(),
                      chunk->weight,
                      chunk->instructions / std::max<size_t>(chunk->past_l1, 1),
                      {chunk->mispredictions / instructions, chunk->tlb_refills / instructions},
                      chunk->has_walks,
                      chunk->has_dependences};
    return {std::move(chunk), batch};
  }

  Reader reader_;
  std::shared_ptr<Pages> pages_;
  bool loops_;
  std::shared_ptr<PassBarrier> barrier_;
  size_t core_;
  bool is_between_passes_ = false;
  bool takes_time_ = false;  // or else looping would never end
  long passes_ = 0;
  Part current_;
  std::vector<Part> remembered_;
  size_t position_ = 0, first_pass_accesses_ = 0;
};

}  // namespace waylab
