// How the kernel names a cache line, and what can be done to one.
#pragma once

#include <cstdint>

namespace waylab {

constexpr unsigned kLineShift = 6;
constexpr unsigned kLineBytes = 1 << kLineShift;
constexpr unsigned kPageShift = 12;
constexpr unsigned kLinesPerPage = 1 << (kPageShift - kLineShift);

// Asks the host to fetch some of its own memory. Without the empty statement, GCC takes a function
// that does only this for one that does nothing, and drops the calls.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

using Tag = uint32_t;  // tells apart the lines of one set; 0 is no line
using Owner = uint16_t;

// Set in the tag of a line that several cores or a device may touch. Other lines can have no
// copy elsewhere, so they skip the snoop filter.
constexpr Tag kSharedTag = Tag{1} << 31;

struct Line {
  Tag tag;
  uint32_t home;  // its LLC set: slice * sets per slice + set. The low bits are its L2 set.

  bool shared() const { return tag & kSharedTag; }
};

enum class Operation : uint8_t {
  load,
  store,
  prefetch,
  page_walk,  // reads a page table's entry, and is not counted among the LLC's references
  non_temporal_store,
  flush,
  private_flush,  // of the core's whole L2; the line is ignored
  dma_read,
  dma_write,
  none,  // time passes and nothing gets past L1
};

// Where an operation found its line.
enum class Source : uint8_t { l2, llc, peer_l2, other_socket, memory, nowhere };
constexpr unsigned kSources = 6;

struct Request {
  Line line;
  Operation operation;
  uint8_t pace, parallel;  // the caller's
  Source source;           // the answer
};

constexpr unsigned kMostRequests = 512;
// How many requests early the host fetches a set. On a busy host that takes 200 ns.
constexpr unsigned kLookahead = 24;

}  // namespace waylab
