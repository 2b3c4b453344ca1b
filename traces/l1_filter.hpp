// Passes a program's accesses through a fixed L1, once, since no policy can change its outcome.
#pragma once

#include <array>
#include <memory>
#include <utility>

#include "models/flat_map.hpp"
#include "models/private_cache.hpp"
#include "traces/stream.hpp"

namespace waylab {

// A trace that cannot be read. The message gives the place and the cause; Python adds the file.
struct TraceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A stretch of a trace after L1. Pages are numbered in the order of their first use.
struct Chunk {
  std::vector<Access> accesses;
  size_t first_new_page = 0;
  std::vector<uint64_t> new_pages;
};

class L1Filter {
 public:
  static constexpr uint32_t kMaxPages = 1 << 24;  // 64 GiB

  void add_instructions(uint32_t count) {
    instructions += count;
    pending_instructions_ += count;
  }

  // An access that spans lines counts once and touches each.
  template <class Isa>
  void access(uint64_t address, uint32_t size_bytes, bool write) {
    ++(write ? stores : loads);
    ++pending_accesses_;
    const uint64_t first = address >> kLineShift;
    const uint64_t last = first + (address % kLineBytes + size_bytes - 1) / kLineBytes;
    for (uint64_t line = first; line <= last; ++line) touch<Isa>(line, write);
    if (pending_instructions_ >= kLongestGap) emit(0, Operation::none, Pace::posted);
  }

  void prefetch(uint64_t address) const { page_numbers_.prefetch(address >> kPageShift); }
  void expect(size_t accesses) { chunk_.accesses.reserve(accesses + 1); }

  std::shared_ptr<Chunk> take_chunk() {
    if (pending_instructions_ || pending_accesses_) emit(0, Operation::none, Pace::posted);
    return std::make_shared<Chunk>(std::exchange(chunk_, {{}, page_numbers_.size(), {}}));
  }

  uint64_t instructions = 0, loads = 0, stores = 0;

 private:
  static constexpr uint32_t kLongestGap = 4096;  // keeps a core's clock close to the others'

  template <class Isa>
  void touch(uint64_t virtual_line, bool write) {
    const uint32_t page = page_number(virtual_line / kLinesPerPage);
    const uint32_t region_line = page * kLinesPerPage + virtual_line % kLinesPerPage;
    const Line line{page + 1, region_line};
    if (const WayBits way = l1_.find<Isa>(line)) {
      l1_.touch<Isa>(line, way).dirty |= write;
      return;
    }
    emit(region_line, Operation::load, pace_of_miss(page, region_line));
    const auto leaver = l1_.fill<Isa>(line, 0, write);
    if (leaver.resident.dirty) emit(leaver.resident.home, Operation::store, Pace::posted);
  }

  uint32_t page_number(uint64_t virtual_page) {
    const uint64_t known = page_numbers_.get(virtual_page);
    return (known ? known : add_page(virtual_page)) - 1;
  }

  [[gnu::noinline]] uint64_t add_page(uint64_t virtual_page) {
    if (page_numbers_.size() == kMaxPages)
      throw TraceError("it touches more than 64 GiB of pages, which is the limit");
    chunk_.new_pages.push_back(virtual_page);
    return page_numbers_.number(virtual_page);
  }

  // Like Intel's streamer, this follows 32 pages and picks up a run of neighbouring lines.
  Pace pace_of_miss(uint32_t page, uint32_t line) {
    const uint32_t last = std::exchange(last_miss_[page % last_miss_.size()], line);
    return line - last == 1 || last - line == 1 ? Pace::streamed : Pace::overlapped;
  }

  void emit(uint32_t line, Operation operation, Pace pace) {
    Access& access = chunk_.accesses.emplace_back();
    access.line = line;
    access.instructions = std::exchange(pending_instructions_, 0);
    access.accesses = std::exchange(pending_accesses_, 0);
    access.operation = operation;
    access.pace = pace;
  }

  PrivateCache l1_{kL1Sets, kL1Ways};
  FlatMap page_numbers_;
  std::array<uint32_t, 32> last_miss_{};
  uint32_t pending_instructions_ = 0, pending_accesses_ = 0;
  Chunk chunk_;
};

}  // namespace waylab
