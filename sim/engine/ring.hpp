// A descriptor ring between two parties, and the buffers that it cycles through.
#pragma once

#include <limits>

#include "sim/engine/sampled_access.hpp"

namespace waylab {

constexpr double kNever = std::numeric_limits<double>::infinity();

struct Buffer : Window {
  bool is_reserve;
};

struct Packet {
  double arrival_cycles;  // at the device
  double ready_cycles;    // in this ring
  Buffer buffer;          // its metadata; the data follows after the headroom
  uint32_t lines;
};

// Hands out the buffer that was freed last, as DPDK's per-core cache does, so only as many are in
// use as are needed at once. Those that a backlog drew in go back to the reserve after it.
class BufferPool {
 public:
  // `buffer_lines` are the buffers' first lines. The first `usual_buffers` suffice with no backlog.
  BufferPool(const Region& region, const std::vector<uint32_t>& buffer_lines,
             size_t usual_buffers) {
    for (size_t index = buffer_lines.size(); index--;)
      give_back({region.window(buffer_lines[index]), index >= usual_buffers});
  }

  Buffer take() {
    std::vector<Buffer>& free = usual_.empty() ? reserve_ : usual_;
    if (free.empty()) throw std::logic_error("a queue has used up its buffers");
    const Buffer buffer = free.back();
    free.pop_back();
    return buffer;
  }

  void give_back(Buffer buffer) { (buffer.is_reserve ? reserve_ : usual_).push_back(buffer); }

  // Both are in the order in which the buffers will be taken.
  void list_free(std::vector<Buffer>& list) const {
    for (const auto* free : {&usual_, &reserve_})
      list.insert(list.end(), free->rbegin(), free->rend());
  }

  void set_free(std::vector<Buffer>::const_iterator first,
                std::vector<Buffer>::const_iterator end) {
    usual_.clear();
    reserve_.clear();
    while (end != first) give_back(*--end);
  }

 private:
  std::vector<Buffer> usual_, reserve_;
};

class Ring {
 public:
  // Where a packet gets its buffer.
  enum class Buffers {
    posted,   // each empty descriptor has one waiting
    taken,    // from the pool, as the packet is copied in
    carried,  // it keeps the one that it had
  };

  Ring(std::shared_ptr<Region> region, uint32_t descriptors, uint32_t first_line,
       std::shared_ptr<BufferPool> pool, Buffers buffers, uint32_t headroom_lines)
      : region_(std::move(region)),
        pool_(std::move(pool)),
        buffers_(buffers),
        headroom_lines_(headroom_lines),
        capacity_(descriptors),
        packets_(descriptors) {
    if (buffers == Buffers::posted)
      for (Packet& packet : packets_) packet.buffer = pool_->take();
    for (uint32_t slot = 0; slot < descriptors; slot += kDescriptorsPerLine)
      descriptor_lines_.push_back(region_->window(first_line + slot / kDescriptorsPerLine));
  }

  uint32_t capacity() const { return capacity_; }
  uint32_t size() const { return size_; }
  bool full() const { return size_ == capacity_; }
  bool copies() const { return buffers_ != Buffers::carried; }
  bool has_posted_buffers() const { return buffers_ == Buffers::posted; }
  BufferPool& pool() const { return *pool_; }
  Run metadata(const Packet& packet) const { return {*region_, packet.buffer, 0, 1}; }
  Run header(const Packet& packet) const { return {*region_, packet.buffer, headroom_lines_, 1}; }
  // What follows the header, of the packet's first `lines`.
  Run payload(const Packet& packet, uint32_t lines) const {
    return {*region_, packet.buffer, headroom_lines_ + 1, lines - 1};
  }
  double next_ready_cycles() const { return size_ ? packets_[oldest_].ready_cycles : kNever; }

  // Positions count from the oldest packet.
  Packet& operator[](uint32_t position) { return packets_[slot(position)]; }
  const Packet& operator[](uint32_t position) const { return packets_[slot(position)]; }

  // Descriptors are read and written a line at a time, by the packet that starts the line.
  bool starts_descriptor_line(uint32_t position) const {
    return slot(position) % kDescriptorsPerLine == 0;
  }
  Run descriptors(uint32_t position) const {
    return {*region_, descriptor_lines_[slot(position) / kDescriptorsPerLine], 0, 1};
  }

  // Returns the packet's position.
  uint32_t push(const Packet& packet) {
    Packet& pushed = (*this)[size_];
    pushed.arrival_cycles = packet.arrival_cycles;
    pushed.ready_cycles = packet.ready_cycles;
    pushed.lines = packet.lines;
    if (buffers_ != Buffers::posted) pushed.buffer = copies() ? pool_->take() : packet.buffer;
    return size_++;
  }

  // Has the host fetch what the packets soon after this one will need, in a ring of posted buffers.
  void prefetch_after(uint32_t position) const {
    if (position + 2 * kPacketsAhead >= capacity_) return;
    prefetch_line(&(*this)[position + 2 * kPacketsAhead]);
    const uint32_t line = (*this)[position + kPacketsAhead].buffer.first;
    Region::Locator(*region_).prefetch(line);
  }

  void delay(double cycles) {
    for (uint32_t position = 0; position < size_; ++position) {
      (*this)[position].arrival_cycles += cycles;
      (*this)[position].ready_cycles += cycles;
    }
  }

  // Returns the oldest packet's buffer, which the caller passes on or gives back.
  Buffer pop() {
    Buffer& buffer = packets_[oldest_].buffer;
    oldest_ = slot(1);
    --size_;
    return buffers_ == Buffers::posted ? std::exchange(buffer, pool_->take()) : buffer;
  }

  // The oldest packet's buffer stays posted.
  void pop_in_place() {
    oldest_ = slot(1);
    --size_;
  }

 private:
  static constexpr uint32_t kDescriptorsPerLine = 4, kPacketsAhead = 8;

  uint32_t slot(uint32_t position) const {
    const uint32_t index = oldest_ + position;
    return index < capacity_ ? index : index - capacity_;
  }

  std::shared_ptr<Region> region_;
  std::shared_ptr<BufferPool> pool_;
  Buffers buffers_;
  uint32_t headroom_lines_, capacity_;
  std::vector<Window> descriptor_lines_;
  std::vector<Packet> packets_;
  uint32_t oldest_ = 0, size_ = 0;
};

}  // namespace waylab
