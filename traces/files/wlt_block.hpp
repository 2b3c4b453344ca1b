// A chunk as the bytes of one block of a native trace. docs/trace-formats.md gives the layout.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "traces/files/chunk.hpp"
#include "traces/files/decoders/little_endian.hpp"

namespace waylab {

// The format's own numbering, which must outlive any change to the enums.
constexpr std::array kPackedOperations = {Operation::none, Operation::load, Operation::store,
                                          Operation::prefetch, Operation::flush};
constexpr std::array kPackedPaces = {Pace::overlapped, Pace::dependent, Pace::streamed,
                                     Pace::posted};

// Codes a line by its distance from the one before. A write-back is mostly of a line that
// recently missed in the same L1 set as that one, and is then coded by how recently.
class LineCoder {
 public:
  uint32_t encode(uint32_t line, Operation operation) {
    for (uint32_t age = 0; operation == Operation::store && age < kAges; ++age)
      if (aged(age) == line) return age;
    const int32_t step = line - last_;
    remember(line);
    return (uint32_t(step) << 1 ^ uint32_t(step >> 31)) + kAges;
  }

  uint32_t decode(uint32_t code) {
    if (code < kAges) return aged(code);
    code -= kAges;
    remember(last_ + (code >> 1 ^ -(code & 1)));
    return last_;
  }

 private:
  static constexpr uint32_t kAges = 32, kSets = 64;

  uint32_t aged(uint32_t age) const {
    return recent_[last_ % kSets][(newest_[last_ % kSets] - age) % kAges];
  }

  void remember(uint32_t line) {
    last_ = recent_[line % kSets][++newest_[line % kSets] % kAges] = line;
  }

  uint32_t last_ = 0;
  uint32_t newest_[kSets] = {}, recent_[kSets][kAges] = {};
};

// Each byte of each field has a plane to itself, since like bytes compress best together.
// Version 2 adds the last, and ends a block with its count of mispredicted branches.
enum Plane {
  kKindPlane,
  kLinePlanes,
  kInstructionPlanes = 5,
  kAccessPlanes = 9,
  kProducerPlane = 13
};

template <class Values, class Value>
unsigned position_in(const Values& values, Value value) {
  return std::find(values.begin(), values.end(), value) - values.begin();
}

// The block's head, and then its planes.
inline std::vector<std::string> pack(const Chunk& chunk) {
  std::vector<std::string> parts(1 + kProducerPlane + chunk.has_dependences);
  const auto put_head = [&](uint64_t value, unsigned bytes) {
    for (unsigned byte = 0; byte < bytes; ++byte) parts[0].push_back(value >> 8 * byte);
  };
  for (size_t count : {chunk.accesses.size(), chunk.turns.size(), chunk.new_pages.size()})
    put_head(count, 4);
  for (const Chunk::Turn& turn : chunk.turns) put_head(uint64_t{turn.end} << 32 | turn.thread, 8);
  uint64_t last_page = 0;
  for (const uint64_t page : chunk.new_pages) put_head(page - std::exchange(last_page, page), 8);

  const auto put = [&](Plane first, uint32_t value) {
    for (unsigned byte = 0; byte < 4; ++byte) parts[1 + first + byte].push_back(value >> 8 * byte);
  };
  const auto whole = [](double count) { return uint32_t(std::min<double>(count, UINT32_MAX)); };
  LineCoder lines;
  for (const Access& access : chunk.accesses) {
    parts[1 + kKindPlane].push_back(position_in(kPackedOperations, access.operation) << 2 |
                                    position_in(kPackedPaces, access.pace));
    const bool quiet = access.operation == Operation::none;
    put(kLinePlanes, quiet ? 0 : lines.encode(access.line, access.operation));
    put(kInstructionPlanes, whole(access.instructions));
    put(kAccessPlanes, whole(access.accesses));
    if (chunk.has_dependences) parts[1 + kProducerPlane].push_back(access.producer);
  }
  for (unsigned byte = 0; chunk.has_dependences && byte < 4; ++byte)
    parts.back().push_back(chunk.mispredictions >> 8 * byte);
  return parts;
}

// Trusts nothing in a block: the kernel indexes with what comes out.
class Unpacker {
 public:
  std::shared_ptr<Chunk> unpack(std::string_view block) {
    require(block.size() >= 12, "it is too short");
    const auto head = [&](int index) { return little_endian<uint32_t>(&block[4 * index]); };
    const uint64_t count = head(0), turns = head(1), pages = head(2);
    const uint64_t plain_bytes = 12 + 8 * (turns + pages) + kProducerPlane * count;
    auto chunk = std::make_shared<Chunk>();
    chunk->has_dependences = block.size() == plain_bytes + count + 4;
    require(chunk->has_dependences || block.size() == plain_bytes, "its length is wrong");
    if (chunk->has_dependences)
      chunk->mispredictions = little_endian<uint32_t>(&block[block.size() - 4]);
    read_turns(block.substr(12, 8 * turns), count, *chunk);
    read_pages(block.substr(12 + 8 * turns, 8 * pages), *chunk);
    read_accesses(block.data() + 12 + 8 * (turns + pages), count, *chunk);
    return chunk;
  }

 private:
  static void require(bool holds, const char* otherwise) {
    if (!holds) throw TraceError(otherwise);
  }

  static void read_turns(std::string_view bytes, size_t count, Chunk& chunk) {
    uint32_t end = 0;
    for (size_t at = 0; at < bytes.size(); at += 8) {
      chunk.turns.push_back(
          {little_endian<uint32_t>(&bytes[at]), little_endian<uint32_t>(&bytes[at + 4])});
      require(std::exchange(end, chunk.turns.back().end) < chunk.turns.back().end,
              "its turns are out of order");
    }
    require(end == count, "its turns do not cover its entries");
  }

  void read_pages(std::string_view bytes, Chunk& chunk) {
    uint64_t page = 0;
    for (size_t at = 0; at < bytes.size(); at += 8)
      chunk.new_pages.push_back(page += little_endian<uint64_t>(&bytes[at]));
    chunk.first_new_page = std::exchange(pages_, pages_ + chunk.new_pages.size());
    require(pages_ <= kMostTracePages, "it has too many pages");
  }

  void read_accesses(const char* bytes, size_t count, Chunk& chunk) const {
    const auto* planes = reinterpret_cast<const uint8_t*>(bytes);
    std::vector<uint32_t> codes(count), instructions(count), accesses(count);
    const auto join = [&](Plane first, std::vector<uint32_t>& values) {
      const uint8_t* __restrict low = planes + first * count;
      uint32_t* __restrict joined = values.data();
      for (size_t at = 0; at < count; ++at)
        joined[at] = low[at] | low[count + at] << 8 | low[2 * count + at] << 16 |
                     uint32_t{low[3 * count + at]} << 24;
    };
    join(kLinePlanes, codes);
    join(kInstructionPlanes, instructions);
    join(kAccessPlanes, accesses);
    chunk.accesses.resize(count);
    LineCoder lines;
    for (size_t at = 0; at < count; ++at) {
      const unsigned operation = planes[at] >> 2;
      require(operation < kPackedOperations.size(), "it has an unknown operation");
      const uint32_t line = operation ? lines.decode(codes[at]) : 0;
      require(!operation || line / kLinesPerPage < pages_, "it uses a page that it does not list");
      chunk.accesses[at] = {line,
                            float(instructions[at]),
                            float(accesses[at]),
                            kPackedOperations[operation],
                            kPackedPaces[planes[at] & 3],
                            {}};
      require(operation || chunk.accesses[at].pace == Pace::posted, "it has an unknown operation");
      if (chunk.has_dependences) chunk.accesses[at].producer = planes[kProducerPlane * count + at];
      chunk.instructions += instructions[at];
      chunk.quiet_entries += !operation;
    }
  }

  size_t pages_ = 0;
};

}  // namespace waylab
