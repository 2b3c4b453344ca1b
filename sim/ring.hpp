// A descriptor ring between two parties, and the buffers that it cycles through.
#pragma once

#include <limits>

#include "sim/region.hpp"

namespace waylab {

constexpr double kNever = std::numeric_limits<double>::infinity();

struct Packet {
  double arrival_cycles;  // at the device
  double ready_cycles;    // in this ring
  uint32_t buffer_line;   // its metadata; the data follows after the headroom
  uint32_t lines;
};

class Ring {
 public:
  // `buffer_lines` are the buffers' first lines, in the order of their reuse. A ring without any
  // carries the buffers that its packets already have.
  Ring(std::shared_ptr<Region> region, uint32_t descriptors, uint32_t first_line,
       std::vector<uint32_t> buffer_lines, uint32_t headroom_lines)
      : region_(std::move(region)),
        first_line_(first_line),
        headroom_lines_(headroom_lines),
        buffer_lines_(std::move(buffer_lines)),
        packets_(descriptors) {}

  const Region& region() const { return *region_; }
  uint32_t size() const { return size_; }
  bool full() const { return size_ == packets_.size(); }
  double fill() const { return double(size_) / packets_.size(); }
  bool has_buffers() const { return !buffer_lines_.empty(); }
  uint32_t data_line(const Packet& packet) const { return packet.buffer_line + headroom_lines_; }
  double next_ready_cycles() const { return size_ ? packets_[oldest_].ready_cycles : kNever; }

  // Positions count from the oldest packet.
  Packet& operator[](uint32_t position) { return packets_[slot(position)]; }

  // Descriptors are read and written a line at a time, by the packet that starts the line.
  bool starts_descriptor_line(uint32_t position) const {
    return slot(position) % kDescriptorsPerLine == 0;
  }
  uint32_t descriptor_line(uint32_t position) const {
    return first_line_ + slot(position) / kDescriptorsPerLine;
  }

  // Returns the packet's position.
  uint32_t push(Packet packet) {
    if (has_buffers()) {
      packet.buffer_line = buffer_lines_[next_buffer_];
      if (++next_buffer_ == buffer_lines_.size()) next_buffer_ = 0;
    }
    (*this)[size_] = packet;
    return size_++;
  }

  void pop(uint32_t count) {
    oldest_ = slot(count);
    size_ -= count;
  }

 private:
  static constexpr uint32_t kDescriptorsPerLine = 4;

  uint32_t slot(uint32_t position) const {
    const uint32_t index = oldest_ + position;
    return index < packets_.size() ? index : index - packets_.size();
  }

  std::shared_ptr<Region> region_;
  uint32_t first_line_, headroom_lines_;
  std::vector<uint32_t> buffer_lines_;
  std::vector<Packet> packets_;
  uint32_t oldest_ = 0, size_ = 0, next_buffer_ = 0;
};

}  // namespace waylab
