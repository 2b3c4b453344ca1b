// What a core does, as a stream of accesses that knows no cache and no frame.
#pragma once

#include <cstddef>
#include <vector>

#include "models/kernel/line.hpp"

namespace waylab {

constexpr unsigned kL1Sets = 64, kL1Ways = 8, kL1Lines = kL1Sets * kL1Ways;

// How much of an access's latency the core waits for.
enum class Pace : uint8_t {
  overlapped,  // what out-of-order execution cannot hide
  dependent,   // all: the next address comes from this load
  streamed,    // none, if the prefetcher keeps up
  posted,      // none
};
constexpr unsigned kPaces = 4;

// One access that gets past L1, with the work that led up to it.
struct Access {
  uint32_t line;  // counted from the start of the stream's region
  float instructions;
  float accesses;  // as the program made them, L1 hits included
  Operation operation;
  Pace pace;
};

struct Batch {
  const Access* accesses = nullptr;
  size_t count = 0;              // 0 ends the stream
  double weight = 1;             // each access stands for this many that get past L1
  double mean_instructions = 0;  // for each of those
};

// The memory that a stream runs in, as far as the stream may know it.
class Pages {
 public:
  virtual ~Pages() = default;
  // Makes these virtual pages the region's pages `first`, `first` + 1 and so on.
  virtual void map(size_t first, const std::vector<uint64_t>& virtual_pages) = 0;
  // Bit i is set if accesses to the page's line i are wanted.
  virtual uint64_t wanted_lines(uint32_t page) const = 0;

  bool wants(uint32_t line) const {
    return wanted_lines(line / kLinesPerPage) >> line % kLinesPerPage & 1;
  }
};

class Stream {
 public:
  virtual ~Stream() = default;
  // The batch is valid until the next call.
  virtual Batch next() = 0;
  // Passes made over a recording. A generator has no beginning or end, and gives -1.
  virtual long passes() const { return -1; }
};

}  // namespace waylab
