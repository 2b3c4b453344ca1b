// A core's two TLBs, which a recording passes through once, since no policy can change the outcome.
#pragma once

#include "models/kernel/flat_map.hpp"
#include "traces/files/chunk.hpp"

namespace waylab {

class Tlb {
 public:
  Tlb(uint64_t page_bytes, uint32_t first_entries, uint32_t second_entries)
      : small_pages_each_(page_bytes >> kPageShift),
        first_{first_entries},
        second_{second_entries} {}

  // Marks the entries that walk the page table, and counts the first TLB's misses that are waited
  // for. L1 hits do not come here, and are taken to hit the TLB too.
  void translate(Chunk& chunk) {
    const size_t pages = chunk.first_new_page + chunk.new_pages.size();
    for (; known_pages_ < pages; ++known_pages_) {  // a later pass brings the same ones
      const uint64_t page = chunk.new_pages[known_pages_ - chunk.first_new_page];
      if (small_pages_each_ > 1)
        huge_pages_.push_back(numbers_.number(page / small_pages_each_) - 1);
    }
    loaded_at_.resize(small_pages_each_ > 1 ? numbers_.size() : known_pages_);
    if (loaded_at_.size() <= first_.entries) return;
    Level first = first_, second = second_;                   // copies stay in registers
    uint32_t refills = 0, walks = 0, last_page = UINT32_MAX;  // which both still hold
    const auto stamps_of = [all = loaded_at_.data(), huge = huge_pages_.data()](uint32_t line) {
      return all + (huge ? huge[line / kLinesPerPage] : line / kLinesPerPage);
    };
    for (Access *access = chunk.accesses.data(), *const end = access + chunk.accesses.size();
         access < end; ++access) {
      if (end - access > kEntriesAhead) prefetch_line(stamps_of(access[kEntriesAhead].line));
      const uint32_t page = access->line / kLinesPerPage;
      if (access->pace == Pace::posted || std::exchange(last_page, page) == page) continue;
      Stamps& loaded_at = *stamps_of(access->line);
      refills += first.misses(loaded_at.first) & (access->pace == Pace::dependent);
      walks += access->walks = second.misses(loaded_at.second);
    }
    first_ = first;
    second_ = second;
    chunk.tlb_refills = refills;
    chunk.has_walks = walks;
  }

 private:
  static constexpr int kEntriesAhead = 64;  // by which the host fetches their stamps

  // Fully associative and first in, first out, so a page is held until so many others have come.
  struct Level {
    uint32_t entries;
    uint32_t loads = entries;

    // The pages that fill it at first do not count, since the recorded program had run before.
    bool misses(uint32_t& loaded_at) {
      const bool missed = loads - loaded_at >= entries;
      loads += missed;
      loaded_at += (loads - loaded_at) & -uint32_t{missed};  // a branch would be mispredicted
      return missed & (loads > 2 * entries);
    }
  };

  struct Stamps {
    uint32_t first = 0, second = 0;
  };

  uint64_t small_pages_each_;
  size_t known_pages_ = 0;
  Level first_, second_;
  FlatMap numbers_;
  std::vector<uint32_t> huge_pages_;  // by the trace's small page
  std::vector<Stamps> loaded_at_;
};

}  // namespace waylab
