// What a core does, as a stream of accesses that knows no cache and no frame.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "models/kernel/line.hpp"
#include "models/kernel/random.hpp"

namespace waylab {

constexpr unsigned kL1Sets = 64, kL1Ways = 8, kL1Lines = kL1Sets * kL1Ways;

// How much of an access's latency the core waits for.
enum class Pace : uint8_t {
  overlapped,  // what out-of-order execution cannot hide
  dependent,   // all: the next address comes from this load
  streamed,    // none, if the prefetcher keeps up
  posted,      // none, until memory falls behind
};
constexpr unsigned kPaces = 4;

// One access that gets past L1, with the work that led up to it.
struct Access {
  uint32_t line;  // counted from the start of the stream's region
  float instructions;
  float accesses;  // as the program made them, L1 hits included
  Operation operation;
  Pace pace;
  union {
    uint8_t producer = 0;  // as read: how many entries back is the load that gave its address
    uint8_t parallel;      // as run: the misses in flight with it, itself included; 0: not known
  };
  bool walks = false;  // it misses the TLBs
};

// What happens between accesses, for each instruction.
struct CoreEvents {
  double mispredictions = 0;
  double tlb_refills = 0;  // of the first TLB from the second, that the core has to wait for
};

struct Batch {
  const Access* accesses = nullptr;
  size_t count = 0;              // 0 ends the stream, unless that waits
  double weight = 1;             // each access stands for this many that get past L1
  double mean_instructions = 0;  // for each of those
  CoreEvents events{};
  bool has_walks = false, knows_overlap = false;
  double loads_in_flight = 0;  // of a part of a mix, or 0

  double overlap_or(double usual_loads) const {
    return loads_in_flight ? loads_in_flight : usual_loads;
  }
};

// Where one core has got to in a generated pattern. It outlives the stream, so that a phase, an
// event or a move goes on from there and does not replay accesses that are still cached.
struct Bookmark {
  Random random;
  // In each of the pattern's cycles. Wider than a line's number, so that no access can alias one.
  std::vector<uint64_t> positions{};
  double walks_due = 0;
  unsigned shuffle_bits = 0;  // of a buffer whose lines are scattered by popularity
};

// Which lines of a recording's pages are wanted, for a thread that reads ahead of the stream.
struct LineFilter {
  std::function<uint64_t(uint64_t virtual_page)> wanted_lines;
  uint64_t key;  // the same only for filters that agree
};

// The memory that a stream runs in, as far as the stream may know it.
class Pages {
 public:
  virtual ~Pages() = default;
  // Makes these virtual pages the region's pages `first`, `first` + 1 and so on.
  virtual void map(size_t first, const std::vector<uint64_t>& virtual_pages) = 0;
  // Bit i is set if accesses to the page's line i are wanted.
  virtual uint64_t wanted_lines(uint32_t page) const = 0;
  // None if all lines are wanted.
  virtual std::optional<LineFilter> filter() const { return {}; }

  // Always the same one for a key, which also seeds it.
  virtual std::shared_ptr<Bookmark> bookmark(uint64_t key) {
    std::shared_ptr<Bookmark>& bookmark = bookmarks_[key];
    if (!bookmark) bookmark = std::make_shared<Bookmark>(Bookmark{Random(key)});
    return bookmark;
  }

  bool wants(uint32_t line) const {
    return wanted_lines(line / kLinesPerPage) >> line % kLinesPerPage & 1;
  }

 private:
  std::unordered_map<uint64_t, std::shared_ptr<Bookmark>> bookmarks_;
};

class Stream {
 public:
  virtual ~Stream() = default;
  // The batch is valid until the next call.
  virtual Batch next() = 0;
  // Whether its last batch was empty only because other cores have to catch up.
  virtual bool waits() const { return false; }
  // Passes made over a recording. A generator has no beginning or end, and gives -1.
  virtual long passes() const { return -1; }
};

}  // namespace waylab
