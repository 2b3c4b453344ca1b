// From a line of a tenant's memory to its tag and its LLC set, and whether that set is simulated.
#pragma once

#include <array>
#include <memory>
#include <numeric>

#include "models/kernel/flat_map.hpp"
#include "models/kernel/l3_domain.hpp"
#include "models/kernel/slice_hash.hpp"
#include "sim/engine/frames.hpp"
#include "traces/streams/stream.hpp"

namespace waylab {

// A sampled run simulates a smaller cache: of each `one_set_in` neighbouring sets, it has one.
struct AddressSpace {
  // `geometry` is the real one, and `simulated_l2_sets` has an entry for each of its L2 sets. The
  // LLC sets behind an L2 set go with it.
  AddressSpace(const Geometry& geometry, std::vector<bool> simulated_l2_sets)
      : slice_shift(lowest_bit(geometry.slice_sets)),
        simulated_by_colour(geometry.l2_sets / kLinesPerPage),
        simulated(geometry) {
    if (simulated_l2_sets.size() != geometry.l2_sets || simulated_by_colour.empty())
      throw std::invalid_argument("an L2 needs at least 64 sets, and a choice for each");
    for (uint32_t set = 0; set < geometry.l2_sets; ++set)
      simulated_by_colour[set / kLinesPerPage] |= uint64_t{simulated_l2_sets[set]}
                                                  << set % kLinesPerPage;
    one_set_in = kLinesPerPage / count_bits(simulated_by_colour.front());
    simulated.one_set_in = one_set_in;
    simulated.l2_sets /= one_set_in;
    simulated.slice_sets /= one_set_in;
  }

  unsigned slice_shift;
  std::vector<uint64_t> simulated_by_colour;  // a page's colour is its frame's low bits
  Geometry simulated;
  unsigned one_set_in;
  Tag last_tag = 0;
};

// The slices that some memory is spread over: all, a sub-NUMA node's, or those near a core.
struct SliceSpread {
  // The hash chooses a position in `slices`.
  SliceSpread(SliceHash slice_hash, const std::vector<uint8_t>& slices)
      : hash(std::move(slice_hash)) {
    for (const uint8_t position : hash.base()) slice_by_hash_index.push_back(slices.at(position));
    for (unsigned line = 0; line < kLinesPerPage; ++line)
      hash_index_by_line[line] = hash.index(line << kLineShift);
  }

  SliceHash hash;
  std::vector<uint8_t> slice_by_hash_index;
  std::array<uint16_t, kLinesPerPage> hash_index_by_line;
};

// Which of the 64 lines from `first` on are simulated: bit i stands for line `first` + i.
struct Window {
  static constexpr uint32_t kLines = 64;
  uint32_t first;
  uint64_t wanted;
};

class Region final : public Pages {
  struct Page {
    Tag tag;  // the lines of a page fall in different sets, so they can share one
    uint16_t hash_index;
    uint16_t first_set;  // within a slice
    Line entry{};        // of the page table, which a walk reads
  };

 public:
  Region(std::shared_ptr<AddressSpace> space, Frames frames, bool shared,
         std::shared_ptr<SliceSpread> spread)
      : space_(std::move(space)),
        frames_(std::move(frames)),
        shared_tag_(shared ? kSharedTag : 0),
        spread_(std::move(spread)) {}

  // Pages that are mapped already keep their frames, and their lines stay cached.
  void grow(Frames frames, uint64_t size_bytes) {
    frames_ = frames;
    while (pages_.size() << kPageShift < size_bytes) add_page(pages_.size());
  }

  void map(size_t first, const std::vector<uint64_t>& virtual_pages) override {
    while (pages_.size() < first + virtual_pages.size())
      add_page(virtual_pages_.emplace_back(virtual_pages.at(pages_.size() - first)));
  }

  uint64_t wanted_lines(uint32_t page) const override {
    const std::vector<uint64_t>& by_colour = space_->simulated_by_colour;
    return by_colour[pages_[page].first_set / kLinesPerPage & (by_colour.size() - 1)];
  }

  std::optional<LineFilter> filter() const override {
    if (space_->one_set_in == 1) return {};
    const std::vector<uint64_t>& by_colour = space_->simulated_by_colour;
    const auto wanted = [frames = frames_, by_colour](uint64_t page) {
      return by_colour[frames.physical(page << kPageShift) >> kPageShift & (by_colour.size() - 1)];
    };
    return LineFilter{
        wanted, std::accumulate(by_colour.begin(), by_colour.end(), frames_.key(), keyed_hash)};
  }

  Window window(uint32_t first) const {
    const uint32_t page = first / kLinesPerPage, within = first % kLinesPerPage;
    const uint64_t next =
        within && page + 1 < pages_.size() ? wanted_lines(page + 1) << (kLinesPerPage - within) : 0;
    return {first, wanted_lines(page) >> within | next};
  }

  // Finds wanted lines until the region next grows. A copy of what it needs stays in registers.
  class Locator {
   public:
    explicit Locator(const Region& region)
        : pages_(region.pages_.data()),
          slices_(region.spread_->slice_by_hash_index.data()),
          hash_index_by_line_(region.spread_->hash_index_by_line.data()),
          slice_shift_(region.space_->slice_shift),
          sample_shift_(lowest_bit(region.space_->one_set_in)) {}

    void prefetch(uint32_t index) const { prefetch_line(pages_ + index / kLinesPerPage); }

    // Once the region has mapped its page table.
    Line table_entry(uint32_t index) const { return pages_[index / kLinesPerPage].entry; }

    Line operator()(uint32_t index) const {
      const Page& page = pages_[index / kLinesPerPage];
      const unsigned within = index % kLinesPerPage;
      const uint32_t slice = slices_[page.hash_index ^ hash_index_by_line_[within]];
      return {page.tag, ((slice << slice_shift_) + page.first_set + within) >> sample_shift_};
    }

   private:
    const Page* pages_;
    const uint8_t* slices_;
    const uint16_t* hash_index_by_line_;
    unsigned slice_shift_, sample_shift_;
  };

  // Like a generated buffer, the table shrinks with the sample: neighbouring lines are one.
  void map_page_table() {
    if (!page_table_)
      page_table_ = std::make_unique<Region>(space_, frames_.of_page_table(), shared(), spread_);
    for (size_t& page = tabled_pages_; page < pages_.size(); ++page) {
      const uint64_t virtual_page = virtual_pages_.empty() ? page : virtual_pages_[page];
      const uint64_t line = frames_.table_entry(virtual_page << kPageShift) / kEntriesPerLine;
      const uint32_t table_page = table_pages_.number(line / kLinesPerPage) - 1;
      if (table_page == page_table_->pages_.size()) page_table_->add_page(table_page);
      const unsigned first = line % kLinesPerPage & -space_->one_set_in;
      const unsigned within = first + lowest_bit(page_table_->wanted_lines(table_page) >> first);
      pages_[page].entry = Locator(*page_table_)(table_page * kLinesPerPage + within);
    }
  }

  bool shared() const { return shared_tag_; }

 private:
  static constexpr unsigned kEntriesPerLine = 8;

  void add_page(uint64_t virtual_page) {
    if (space_->last_tag + 1 == kSharedTag) throw std::length_error("the run has mapped 8 TiB");
    const uint64_t frame = frames_.physical(virtual_page << kPageShift);
    const uint16_t first_set = (frame >> kLineShift) % (1 << space_->slice_shift);
    pages_.push_back({++space_->last_tag | shared_tag_, spread_->hash.index(frame), first_set});
  }

  std::shared_ptr<AddressSpace> space_;
  Frames frames_;
  Tag shared_tag_;
  std::shared_ptr<SliceSpread> spread_;
  Table<Page> pages_;
  std::vector<uint64_t> virtual_pages_;  // empty if they are 0, 1, 2 and so on
  std::unique_ptr<Region> page_table_;
  FlatMap table_pages_;
  size_t tabled_pages_ = 0;
};

}  // namespace waylab
