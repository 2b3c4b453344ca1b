// From a line of a tenant's memory to its tag and its LLC set, and whether that set is simulated.
#pragma once

#include <array>
#include <memory>

#include "models/slice_hash.hpp"
#include "models/socket.hpp"
#include "sim/frames.hpp"
#include "traces/stream.hpp"

namespace waylab {

// What all regions of a machine share.
struct AddressSpace {
  // `simulated_l2_sets` has an entry for each L2 set. The LLC sets behind it go with it.
  AddressSpace(const Geometry& geometry, SliceHash slice_hash, std::vector<bool> simulated_l2_sets)
      : hash(std::move(slice_hash)),
        slice_shift(lowest_bit(geometry.slice_sets)),
        set_mask(geometry.slice_sets - 1),
        simulated_by_colour(geometry.l2_sets / kLinesPerPage) {
    if (simulated_l2_sets.size() != geometry.l2_sets || simulated_by_colour.empty())
      throw std::invalid_argument("an L2 needs at least 64 sets, and a choice for each");
    for (uint32_t set = 0; set < geometry.l2_sets; ++set)
      simulated_by_colour[set / kLinesPerPage] |= uint64_t{simulated_l2_sets[set]}
                                                  << set % kLinesPerPage;
    for (uint32_t home = 0; home < geometry.llc_sets(); ++home)
      if (simulated_l2_sets[home % geometry.l2_sets]) simulated_homes.push_back(home);
    one_set_in = geometry.llc_sets() / simulated_homes.size();
    for (unsigned line = 0; line < kLinesPerPage; ++line)
      hash_index_by_line[line] = hash.index(line << kLineShift);
  }

  SliceHash hash;
  unsigned slice_shift;
  uint32_t set_mask;
  std::array<uint16_t, kLinesPerPage> hash_index_by_line;
  std::vector<uint64_t> simulated_by_colour;  // a page's colour is its frame's low bits
  std::vector<uint32_t> simulated_homes;
  unsigned one_set_in;
  Tag last_tag = 0;
};

class Region final : public Pages {
 public:
  Region(std::shared_ptr<AddressSpace> space, Frames frames, bool shared)
      : space_(std::move(space)), frames_(frames), shared_tag_(shared ? kSharedTag : 0) {}

  // Pages that are mapped already keep their frames, and their lines stay cached.
  void grow(Frames frames, uint64_t size_bytes) {
    frames_ = frames;
    while (pages_.size() << kPageShift < size_bytes) add_page(pages_.size());
  }

  void map(size_t first, const std::vector<uint64_t>& virtual_pages) override {
    while (pages_.size() < first + virtual_pages.size())
      add_page(virtual_pages.at(pages_.size() - first));
  }

  uint64_t wanted_lines(uint32_t page) const override {
    const std::vector<uint64_t>& by_colour = space_->simulated_by_colour;
    return by_colour[pages_[page].colour & (by_colour.size() - 1)];
  }

  Line line(uint32_t index) const {
    const AddressSpace& space = *space_;
    const Page page = pages_[index / kLinesPerPage];
    const unsigned within = index % kLinesPerPage;
    const uint32_t slice = space.hash.slice_at(page.hash_index ^ space.hash_index_by_line[within]);
    const uint32_t set = (page.colour * kLinesPerPage + within) & space.set_mask;
    return {page.tag, slice << space.slice_shift | set};
  }

  uint64_t lines() const { return pages_.size() * kLinesPerPage; }

 private:
  struct Page {
    Tag tag;  // the lines of a page fall in different sets, so they can share one
    uint16_t hash_index;
    uint16_t colour;
  };

  void add_page(uint64_t virtual_page) {
    if (space_->last_tag + 1 == kSharedTag) throw std::length_error("the run has mapped 8 TiB");
    const uint64_t frame = frames_.physical(virtual_page << kPageShift);
    pages_.push_back({++space_->last_tag | shared_tag_, space_->hash.index(frame),
                      uint16_t(frame >> kPageShift)});
  }

  std::shared_ptr<AddressSpace> space_;
  Frames frames_;
  Tag shared_tag_;
  std::vector<Page> pages_;
};

}  // namespace waylab
