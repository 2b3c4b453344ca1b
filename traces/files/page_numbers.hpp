// Numbers a trace's pages in the order of their first use, so that a line fits in 32 bits.
#pragma once

#include "models/kernel/flat_map.hpp"
#include "traces/files/chunk.hpp"

namespace waylab {

class PageNumbers {
 public:
  uint32_t of(uint64_t page) {
    const uint64_t number = recent_[page % kRecent] ^ mark(page);
    return number < kMostTracePages ? number : look_up(page);
  }

  void prefetch(uint64_t page) const { prefetch_line(&recent_[page % kRecent]); }

  void hand_over_new(Chunk& chunk) {
    chunk.first_new_page = numbers_.size() - new_.size();
    chunk.new_pages = std::exchange(new_, {});
  }

 private:
  // A table in address order is far kinder to the host's caches than a hash table.
  static constexpr uint64_t kRecent = 1 << 17;
  static uint64_t mark(uint64_t page) { return (page / kRecent + 1) * kMostTracePages; }

  [[gnu::noinline]] uint32_t look_up(uint64_t page) {
    if (!numbers_.get(page)) {
      if (numbers_.size() == kMostTracePages)
        throw TraceError("the trace touches more than 64 GiB of pages, which is the limit");
      new_.push_back(page);
    }
    const uint32_t number = numbers_.number(page) - 1;
    recent_[page % kRecent] = mark(page) | number;
    return number;
  }

  std::vector<uint64_t> recent_ = std::vector<uint64_t>(kRecent);
  FlatMap numbers_;
  std::vector<uint64_t> new_;
};

}  // namespace waylab
