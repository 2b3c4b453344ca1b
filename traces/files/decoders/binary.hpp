// The simple binary formats.
#pragma once

#include "traces/files/decoders/decoder.hpp"

namespace waylab {

// The body of a .npy file: bare 64-bit addresses, each a load.
struct Addresses : Format {
  static constexpr size_t kBytes = 8, kLookaheadRecords = 16;

  template <class Isa>
  void read(Sink& sink, const char* record) {
    sink.l1.access<Isa>(little_endian<uint64_t>(record), 1, false);
  }
};

// One record an instruction, with its store and then its load addresses; 0 is an unused slot.
template <size_t kRecordBytes, size_t kStores, size_t kLoads>
struct ChampSimRecords : Format {
  static constexpr size_t kBytes = kRecordBytes, kIsBranch = 8, kTaken = 9;

  template <class Isa>
  void read(Sink& sink, const char* record) {
    // Records of another size soon slip, and then one of these fails.
    if ((record[kIsBranch] | record[kTaken]) & ~1) reject_size("its branch flags are not 0 or 1");
    if (!little_endian<uint64_t>(record)) reject_size("its instruction has no address");
    sink.l1.tallies[kBranches] += record[kIsBranch];
    sink.l1.fetch(little_endian<uint64_t>(record));
    for (size_t slot = kLoads; slot < kLoads + 32; slot += 8)
      if (const auto address = little_endian<uint64_t>(record + slot))
        sink.l1.access<Isa>(address, 1, false);
    for (size_t slot = kStores; slot < kLoads; slot += 8)
      if (const auto address = little_endian<uint64_t>(record + slot))
        sink.l1.access<Isa>(address, 1, true);
  }

  [[noreturn]] static void reject_size(const std::string& sign) {
    reject(sign + ", so this is not a ChampSim trace of " + std::to_string(kBytes) +
           "-byte records. The format champsim has 64 and cloudsuite 96; a fork's tracer may write "
           "another size, which waylab cannot read");
  }
};
using ChampSim = ChampSimRecords<64, 16, 32>;
using CloudSuite = ChampSimRecords<96, 24, 56>;

// What valgrind_tool.c writes.
struct Recorded : Format {
  static constexpr size_t kBytes = 16;
  static constexpr bool kNamesThreads = true;
  enum Kind { kLoad, kStore, kNothing, kThread };  // in the low bits of a line's address

  template <class Isa>
  void read(Sink& sink, const char* record) {
    const auto word = little_endian<uint64_t>(record);
    const uint64_t kind = word % kLineBytes;
    sink.l1.add_instructions(little_endian<uint32_t>(record + 8));
    sink.l1.add_accesses(little_endian<uint16_t>(record + 12),
                         little_endian<uint16_t>(record + 14));
    if (kind == kThread) sink.select_thread(word >> kLineShift);
    if (kind <= kStore) sink.l1.touch_counted<Isa>(word, kind == kStore);
  }
};

}  // namespace waylab
