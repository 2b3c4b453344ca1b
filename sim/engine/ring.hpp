// A descriptor ring between two parties, and the buffers that it cycles through.
#pragma once

#include <limits>

#include "sim/engine/sampled_access.hpp"

namespace waylab {

constexpr double kNever = std::numeric_limits<double>::infinity();

struct Packet {
  double arrival_cycles;  // at the device
  double ready_cycles;    // in this ring
  Window buffer;          // its metadata; the data follows after the headroom
  uint32_t lines;
};

class Ring {
 public:
  // `buffer_lines` are the buffers' first lines, in the order of their reuse. A ring without any
  // carries the buffers that its packets already have.
  Ring(std::shared_ptr<Region> region, uint32_t descriptors, uint32_t first_line,
       const std::vector<uint32_t>& buffer_lines, uint32_t headroom_lines)
      : region_(std::move(region)),
        headroom_lines_(headroom_lines),
        capacity_(descriptors),
        packets_(descriptors) {
    for (const uint32_t line : buffer_lines) buffers_.push_back(region_->window(line));
    for (uint32_t slot = 0; slot < descriptors; slot += kDescriptorsPerLine)
      descriptor_lines_.push_back(region_->window(first_line + slot / kDescriptorsPerLine));
  }

  uint32_t capacity() const { return capacity_; }
  uint32_t size() const { return size_; }
  bool full() const { return size_ == capacity_; }
  bool has_buffers() const { return !buffers_.empty(); }
  Run metadata(const Packet& packet) const { return {*region_, packet.buffer, 0, 1}; }
  Run header(const Packet& packet) const { return {*region_, packet.buffer, headroom_lines_, 1}; }
  // What follows the header, of the packet's first `lines`.
  Run payload(const Packet& packet, uint32_t lines) const {
    return {*region_, packet.buffer, headroom_lines_ + 1, lines - 1};
  }
  double next_ready_cycles() const { return size_ ? packets_[oldest_].ready_cycles : kNever; }

  // Positions count from the oldest packet.
  Packet& operator[](uint32_t position) { return packets_[slot(position)]; }

  // Descriptors are read and written a line at a time, by the packet that starts the line.
  bool starts_descriptor_line(uint32_t position) const {
    return slot(position) % kDescriptorsPerLine == 0;
  }
  Run descriptors(uint32_t position) const {
    return {*region_, descriptor_lines_[slot(position) / kDescriptorsPerLine], 0, 1};
  }

  // Returns the packet's position.
  uint32_t push(const Packet& packet) {
    Packet& pushed = (*this)[size_] = packet;
    if (has_buffers()) {
      pushed.buffer = buffers_[next_buffer_];
      if (++next_buffer_ == buffers_.size()) next_buffer_ = 0;
    }
    return size_++;
  }

  void delay(double cycles) {
    for (uint32_t position = 0; position < size_; ++position) {
      (*this)[position].arrival_cycles += cycles;
      (*this)[position].ready_cycles += cycles;
    }
  }

  void pop(uint32_t count) {
    oldest_ = slot(count);
    size_ -= count;
  }

 private:
  static constexpr uint32_t kDescriptorsPerLine = 4;

  uint32_t slot(uint32_t position) const {
    const uint32_t index = oldest_ + position;
    return index < capacity_ ? index : index - capacity_;
  }

  std::shared_ptr<Region> region_;
  uint32_t headroom_lines_, capacity_;
  std::vector<Window> buffers_, descriptor_lines_;
  std::vector<Packet> packets_;
  uint32_t oldest_ = 0, size_ = 0, next_buffer_ = 0;
};

}  // namespace waylab
