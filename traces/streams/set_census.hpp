// Which L2 sets a recording presses on. Its hottest lines mostly stay in L2, where they cost little
// and reach no shared cache, so the accesses that count are those that miss it.
#pragma once

#include "models/kernel/l2_cache.hpp"
#include "traces/files/chunk.hpp"

namespace waylab {

class SetCensus {
 public:
  // If cores share the pages, a store counts as a miss, since it may take the line from another.
  SetCensus(uint32_t sets, unsigned ways, bool shared)
      : misses(sets), lines(sets), l2_(sets, ways), shared_(shared) {}

  // `first_sets` has the set of the first line of each page that the chunk is the first to use.
  void add(const Chunk& chunk, const std::vector<uint32_t>& first_sets) {
    for (const uint32_t set : first_sets) pages_.push_back({set, 0});
    with_best_isa([&](auto isa) {
      const L2<decltype(isa)> l2(l2_);
      for (const Access *access = chunk.accesses.data(), *end = access + chunk.accesses.size();
           access < end; ++access) {
        if (end - access > kLookahead)
          prefetch_line(pages_.data() + access[kLookahead].line / kLinesPerPage);
        if (access->operation != Operation::none) count(l2, *access);
      }
    });
  }

  std::vector<double> misses, lines;  // by set; the second counts each line once

 private:
  struct Page {
    uint32_t first_set;
    uint64_t used_lines;
  };

  template <class OwnL2>
  void count(const OwnL2& l2, const Access& access) {
    const uint32_t number = access.line / kLinesPerPage, within = access.line % kLinesPerPage;
    Page& page = pages_.at(number);
    const Line line{number + 1, page.first_set + within};
    lines[line.home] += ~page.used_lines >> within & 1;
    page.used_lines |= uint64_t{1} << within;
    const WayBits way = l2.find(line);
    if (way)
      l2.touch(line, way);
    else
      l2.replace_oldest(line);
    misses[line.home] += !way || access.operation > Operation::prefetch ||
                         (shared_ && access.operation == Operation::store);
  }

  PrivateCache l2_;
  bool shared_;
  std::vector<Page> pages_;
};

}  // namespace waylab
