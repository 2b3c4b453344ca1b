// Where a mapping's virtual pages lie in physical memory.
#pragma once

#include <vector>

#include "models/kernel/line.hpp"
#include "models/kernel/random.hpp"

namespace waylab {

// 4K, thp, 2M, 1G, and none: addresses that are physical already.
enum class PageSize : uint8_t { small, transparent, huge, giant, physical };

// A frame depends on the key and the page alone, never on what else was allocated, so every run
// of a seed sees the same ones. Frames decide placement only: lines are told apart by their tags,
// so two pages that draw the same frame do not alias.
class Frames {
 public:
  // `size_bytes` matters to transparent huge pages only; 0 means a mapping of unknown bounds.
  // Small pages get only the `colours` given, if any are, of the `colour_count` that there are.
  Frames(uint64_t key, PageSize page_size, uint64_t size_bytes, std::vector<uint32_t> colours = {},
         uint32_t colour_count = 1)
      : key_(key),
        page_size_(page_size),
        colours_(std::move(colours)),
        colour_count_(colour_count) {
    if (page_size != PageSize::transparent || !size_bytes) return;
    start_ = scramble(key) % kHugeBytes >> kPageShift << kPageShift;  // mmap aligns to 4 KiB only
    huge_from_ = (start_ + kHugeBytes - 1) / kHugeBytes * kHugeBytes;
    huge_until_ = (start_ + size_bytes) / kHugeBytes * kHugeBytes;
  }

  uint64_t physical(uint64_t offset_bytes) const {
    if (page_size_ == PageSize::physical) return offset_bytes;
    const uint64_t address = start_ + offset_bytes;
    const unsigned shift = page_shift(address);
    const uint64_t within = (uint64_t{1} << shift) - 1;
    uint64_t frame = keyed_hash(key_ + shift, address >> shift) & kPhysicalMask & ~within;
    if (!colours_.empty() && shift == kPageShift) {
      const uint64_t colour = colours_[(frame >> kPageShift) % colours_.size()];
      frame = ((frame >> kPageShift) / colour_count_ * colour_count_ + colour) << kPageShift;
    }
    return frame | (address & within);
  }

  // Numbers the entries of page tables, so that neighbouring pages of one size have neighbours.
  uint64_t table_entry(uint64_t offset_bytes) const {
    const unsigned shift = page_shift(start_ + offset_bytes);
    return uint64_t{shift} << 56 | (start_ + offset_bytes) >> shift;
  }

  // The same only for frames that agree.
  uint64_t key() const {
    uint64_t key = keyed_hash(keyed_hash(key_, huge_until_), uint64_t(page_size_));
    for (const uint32_t colour : colours_) key = keyed_hash(key + colour_count_, colour);
    return key;
  }

  Frames of_page_table() const {
    return {scramble(key_), PageSize::small, 0, colours_, colour_count_};
  }

 private:
  static constexpr unsigned kHugeShift = 21, kGiantShift = 30;
  static constexpr uint64_t kHugeBytes = uint64_t{1} << kHugeShift;
  static constexpr uint64_t kPhysicalMask = (uint64_t{1} << 37) - 1;  // all hashes cover these bits

  unsigned page_shift(uint64_t address) const {
    if (page_size_ == PageSize::small) return kPageShift;
    if (page_size_ == PageSize::giant) return kGiantShift;
    return address >= huge_from_ && address < huge_until_ ? kHugeShift : kPageShift;
  }

  uint64_t key_;
  PageSize page_size_;
  std::vector<uint32_t> colours_;
  uint32_t colour_count_;
  uint64_t start_ = 0, huge_from_ = 0, huge_until_ = UINT64_MAX;
};

}  // namespace waylab
