// Streams that are made of other streams.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

#include "traces/streams/stream.hpp"

namespace waylab {

// A region from one of its pages on, so that each part of a mix has memory of its own.
class LaterPages final : public Pages {
 public:
  LaterPages(std::shared_ptr<Pages> pages, uint32_t first_page)
      : pages_(std::move(pages)), first_page_(first_page) {}

  void map(size_t, const std::vector<uint64_t>&) override {
    throw std::logic_error("a part of a mix cannot map pages");
  }

  uint64_t wanted_lines(uint32_t page) const override {
    return pages_->wanted_lines(first_page_ + page);
  }

  std::shared_ptr<Bookmark> bookmark(uint64_t key) override { return pages_->bookmark(key); }

 private:
  std::shared_ptr<Pages> pages_;
  uint32_t first_page_;
};

// Endless streams in short turns. The one furthest behind its share of the instructions is next.
class Mix final : public Stream {
 public:
  struct Part {
    std::shared_ptr<Stream> stream;
    uint32_t first_page;
    double share;
    double loads_in_flight;  // 0: as its batches or the core have it
    Batch left{};
    double progress = 0;  // its instructions so far, over its share
  };

  explicit Mix(std::vector<Part> parts) : parts_(std::move(parts)) {}

  Batch next() override {
    Part& part = *std::min_element(parts_.begin(), parts_.end(), [](auto& one, auto& other) {
      return one.progress < other.progress;
    });
    Batch& left = part.left;
    if (!left.count) left = part.stream->next();
    const size_t most = std::min(left.count, turn_.size());
    size_t count = 0;
    double instructions = 0;
    for (; count < most && instructions < kTurnInstructions * left.weight; ++count) {
      turn_[count] = left.accesses[count];
      turn_[count].line += part.first_page * kLinesPerPage;
      instructions += turn_[count].instructions;
    }
    part.progress += instructions / part.share;
    left.accesses += count;
    left.count -= count;
    Batch batch = left;
    batch.accesses = turn_.data();
    batch.count = count;
    if (part.loads_in_flight) batch.loads_in_flight = part.loads_in_flight;
    return batch;
  }

 private:
  static constexpr double kTurnInstructions = 8192;

  std::vector<Part> parts_;
  std::array<Access, 64> turn_;
};

// Another stream, with its stores sent past the caches.
class NonTemporal final : public Stream {
 public:
  explicit NonTemporal(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

  Batch next() override {
    Batch batch = stream_->next();
    accesses_.assign(batch.accesses, batch.accesses + batch.count);
    for (Access& access : accesses_)
      if (access.operation == Operation::store) access.operation = Operation::non_temporal_store;
    batch.accesses = accesses_.data();
    return batch;
  }

 private:
  std::shared_ptr<Stream> stream_;
  std::vector<Access> accesses_;
};

}  // namespace waylab
