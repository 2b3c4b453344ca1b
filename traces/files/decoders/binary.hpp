// The simple binary formats.
#pragma once

#include "traces/files/decoders/decoder.hpp"
#include "traces/record/branch_predictor.h"

namespace waylab {

// The body of a .npy file: bare 64-bit addresses, each a load.
struct Addresses : Format {
  static constexpr size_t kBytes = 8, kLookaheadRecords = 64;

  template <class Isa>
  void read(Sink& sink, const char* record) {
    sink.l1.access<Isa>(little_endian<uint64_t>(record), 1, false);
  }
};

// One record an instruction, with its written and then its read registers, and its store and then
// its load addresses; 0 is an unused slot.
template <size_t kRecordBytes, size_t kStores, size_t kLoads>
class ChampSimRecords : public Format {
 public:
  static constexpr size_t kBytes = kRecordBytes;

  template <class Isa>
  void read(Sink& sink, const char* record) {
    // Records of another size soon slip, and then one of these fails.
    if ((record[kIsBranch] | record[kTaken]) & ~1) reject_size("its branch flags are not 0 or 1");
    if (!little_endian<uint64_t>(record)) reject_size("its instruction has no address");
    L1Filter& l1 = sink.l1;
    l1.tallies[kBranches] += record[kIsBranch];
    l1.fetch(little_endian<uint64_t>(record));
    const std::string_view written(record + kWritten, kOutputs), used(record + kUsed, 4);
    l1.has_dependences |= little_endian<uint32_t>(used.data()) != 0;
    Origin result = 0;
    for (const uint8_t name : used) result = std::max(result, origins_[name]);
    const auto access = [&](size_t slot, bool writes) -> Origin {
      const auto address = little_endian<uint64_t>(record + slot);
      if (!address) return 0;
      const Origin origin = writes ? resolved_ : address_origin(written, used);
      return l1.after(origin, address, [&] { l1.access<Isa>(address, 1, writes); });
    };
    for (size_t slot = kLoads; slot < kLoads + 32; slot += 8)
      result = std::max(result, access(slot, false));
    for (size_t slot = kStores; slot < kLoads; slot += 8) access(slot, true);
    for (const uint8_t name : written)
      if (name && name != kStackPointer && name != kInstructionPointer) origins_[name] = result;
    if (record[kIsBranch] && l1.has_dependences &&
        !predicts(predictor_.get(), little_endian<uint64_t>(record), record[kTaken])) {
      l1.add_mispredictions(1);
      resolved_ = std::max(resolved_, result);
    }
  }

 private:
  using Origin = L1Filter::Origin;
  static constexpr size_t kIsBranch = 8, kTaken = 9, kWritten = 10;
  static constexpr size_t kOutputs = (kLoads - kStores) / 8, kUsed = kWritten + kOutputs;
  static constexpr uint8_t kStackPointer = 6, kFlags = 25, kInstructionPointer = 26;

  // The format does not tell a load's address from its other operands. A register that is read and
  // written is taken to be a sum if the flags are written too or it is a vector register.
  Origin address_origin(std::string_view written, std::string_view used) const {
    const auto writes = [&](uint8_t name) { return written.find(name) != written.npos; };
    Origin origin = resolved_;
    for (const uint8_t name : used)
      if (!used[1] || !writes(name) || !(writes(kFlags) || name > kInstructionPointer))
        origin = std::max(origin, origins_[name]);
    return origin;
  }

  std::array<Origin, 256> origins_{};  // by register
  Origin resolved_ = 0;  // of the last mispredicted branch, which all later work awaits
  std::unique_ptr<BranchPredictor> predictor_ = std::make_unique<BranchPredictor>();

  [[noreturn]] static void reject_size(const std::string& sign) {
    reject(sign + ", so this is not a ChampSim trace of " + std::to_string(kBytes) +
           "-byte records. The format champsim has 64 and cloudsuite 96; a fork's tracer may write "
           "another size, which waylab cannot read");
  }
};
using ChampSim = ChampSimRecords<64, 16, 32>;
using CloudSuite = ChampSimRecords<96, 24, 56>;

// What valgrind_tool.c writes.
class Recorded : public Format {
 public:
  static constexpr size_t kBytes = 24;
  static constexpr bool kNamesThreads = true;

  template <class Isa>
  void read(Sink& sink, const char* record) {
    L1Filter& l1 = sink.l1;
    const auto word = little_endian<uint64_t>(record);
    const uint64_t kind = word % kLineBytes;
    l1.has_dependences = true;
    l1.add_instructions(little_endian<uint32_t>(record + 8));
    l1.add_accesses(little_endian<uint16_t>(record + 12), little_endian<uint16_t>(record + 14));
    l1.add_mispredictions(little_endian<uint32_t>(record + 20));
    if (kind == kThread) sink.select_thread(word >> kLineShift);
    const auto records_back = little_endian<uint32_t>(record + 16);
    const bool is_recent = records_back && records_back < kKept;
    const L1Filter::Origin origin = is_recent ? origins_[(records_ - records_back) % kKept] : 0;
    const auto touch = [&] { l1.touch_counted<Isa>(word, kind == kStore); };
    origins_[records_++ % kKept] = kind <= kStore ? l1.after(origin, word, touch) : 0;
  }

 private:
  enum Kind { kLoad, kStore, kNothing, kThread };  // in the low bits of a line's address
  static constexpr uint32_t kKept = 1024;

  std::array<L1Filter::Origin, kKept> origins_{};  // of recent records
  uint32_t records_ = 0;
};

}  // namespace waylab
