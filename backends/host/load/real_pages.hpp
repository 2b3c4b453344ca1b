// Real memory for a stream to run in. Python maps it, since that is the part that needs Linux.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <unordered_map>

#include "traces/streams/stream.hpp"

namespace waylab {

class RealPages final : public Pages {
 public:
  // One buffer, for a workload of known size.
  RealPages(uintptr_t address, uint64_t size_bytes)
      : buffer_(reinterpret_cast<char*>(address)), size_bytes_(size_bytes) {
    for (uint64_t offset = 0; offset < size_bytes; offset += kPageBytes) fault_in(buffer_ + offset);
  }

  // Frames taken as a trace meets them. Pages that shared a huge page still do, at the same
  // offsets.
  RealPages(std::function<uintptr_t()> new_frame, uint64_t frame_bytes)
      : new_frame_(std::move(new_frame)),
        pages_per_frame_(frame_bytes / kPageBytes),
        pages_(new char*[kMostPages]) {}

  void map(size_t first, const std::vector<uint64_t>& virtual_pages) override {
    const std::lock_guard lock(mapping_);
    if (first + virtual_pages.size() > kMostPages) throw std::length_error("the trace maps 64 GiB");
    for (; mapped_ < first + virtual_pages.size(); ++mapped_) {
      const uint64_t page = virtual_pages.at(mapped_ - first);
      char*& frame = frames_[page / pages_per_frame_];
      if (!frame) frame = reinterpret_cast<char*>(new_frame_());
      fault_in(pages_[mapped_] = frame + page % pages_per_frame_ * kPageBytes);
    }
  }

  uint64_t wanted_lines(uint32_t) const override { return ~uint64_t{0}; }
  uint64_t size_bytes() const { return size_bytes_; }

  char* line(uint32_t index) const {
    if (buffer_) return buffer_ + uint64_t{index} * kLineBytes;
    return pages_[index / kLinesPerPage] + index % kLinesPerPage * kLineBytes;
  }

 private:
  static constexpr uint64_t kPageBytes = 1 << kPageShift, kMostPages = 1 << 24;

  // A page that was only read is the kernel's one page of zeros, which would always hit.
  static void fault_in(char* page) { *static_cast<volatile char*>(page) = 0; }

  char* buffer_ = nullptr;
  uint64_t size_bytes_ = 0;
  std::function<uintptr_t()> new_frame_;
  uint64_t pages_per_frame_ = 1;
  std::unordered_map<uint64_t, char*> frames_;
  std::unique_ptr<char*[]> pages_;  // it never moves, since other cores read it while one maps
  size_t mapped_ = 0;
  std::mutex mapping_;
};

}  // namespace waylab
