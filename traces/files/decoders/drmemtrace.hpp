// DynamoRIO's drmemtrace: entries of a type, a size and a pointer-sized value.
#pragma once

#include "traces/files/decoders/decoder.hpp"

namespace waylab {

template <class Pointer>
class DrMemTrace : public Format {
 public:
  static constexpr size_t kBytes = 4 + sizeof(Pointer);
  static constexpr bool kNamesThreads = true;

  template <class Isa>
  void read(Sink& sink, const char* record) {
    const auto type = little_endian<uint16_t>(record), size = little_endian<uint16_t>(record + 2);
    const uint64_t value = little_endian<Pointer>(record + 4);
    if ((type == kMarker || type == kFooter) && !open_) return;  // a core idles between threads
    if (!std::exchange(open_, type != kFooter) && type != kHeader)
      reject("it is not a drmemtrace header; a .raw file needs DynamoRIO's post-processing first");
    if (type <= kWrite)  // the size is 0 where DynamoRIO cannot tell it
      return sink.l1.access<Isa>(translated(value), std::max<uint16_t>(size, 1), type);
    if ((type >= kInstruction && type < kBundle) || type == kSysenter || type == kTakenJump ||
        type == kUntakenJump)
      return fetch(sink, value, size);
    read_rare(sink, type, size, value);
  }

  void finish() const {
    if (open_) reject("cut short: the footer that ends a drmemtrace file is missing");
  }

 private:
  enum Type : uint16_t {
    kWrite = 1,
    kCodePrefetch = 9,
    kInstruction = 10,
    kBundle = 17,
    kDataFlush = 20,
    kThread = 22,
    kHeader = 25,
    kFooter = 26,
    kMarker = 28,
    kRepeat = 29,
    kMaybeRepeat = 30,
    kSysenter = 31,
    kTakenJump = 48,
    kUntakenJump = 49,
  };
  enum Marker : uint16_t { kFileType = 9, kPhysical = 15, kVirtual = 17, kPageSize = 18 };
  static constexpr uint64_t kNewestVersion = 7;
  static constexpr uint64_t kFiltered = 0x1, kCodeFiltered = 0x80, kDataFiltered = 0x100;

  static bool prefetches_data(uint16_t type) {
    return type < kCodePrefetch || (type > kSysenter && type < 35) || (type > 40 && type < 47);
  }

  void fetch(Sink& sink, uint64_t address, uint16_t size) {
    if (size && counts_instructions_) sink.l1.fetch(address);
    last_instruction_ = address;
  }

  [[gnu::noinline]] void read_rare(Sink& sink, uint16_t type, uint16_t size, uint64_t value) {
    if (type > kUntakenJump) reject("drmemtrace has no entry of type " + std::to_string(type));
    if (type == kHeader && value > kNewestVersion)
      reject("it is of version " + std::to_string(value) + ", and waylab reads up to 7");
    if (type == kRepeat || (type == kMaybeRepeat && value == last_instruction_))
      ++sink.l1.tallies[kRepeats];
    else if (type == kMaybeRepeat)
      fetch(sink, value, size);
    if (type == kBundle && counts_instructions_) sink.l1.add_instructions(size);
    if (type == kThread) sink.select_thread(value);
    if (type == kDataFlush) sink.l1.flush(translated(value), size);
    if (type == kMarker) read_marker(sink, size, value);
    if (prefetches_data(type)) sink.l1.software_prefetch(translated(value));
  }

  void read_marker(Sink& sink, uint16_t kind, uint64_t value) {
    if (kind == kFileType) {
      sink.l1.bypassed |= bool(value & (kFiltered | kDataFiltered));
      counts_instructions_ = !(value & (kFiltered | kCodeFiltered));
    }
    if (kind == kPageSize && value) page_shift_ = lowest_bit(value);
    if (kind == kPhysical) physical_ = value;
    if (kind == kVirtual && frames_.size() < kMostTracePages)
      frames_.set(value >> page_shift_, (physical_ >> page_shift_) + 1);
  }

  // A page that DynamoRIO could not translate keeps its virtual address.
  uint64_t translated(uint64_t address) const {
    const uint64_t frame = frames_.size() ? frames_.get(address >> page_shift_) : 0;
    return frame ? address ^ ((address >> page_shift_ ^ (frame - 1)) << page_shift_) : address;
  }

  bool open_ = false, counts_instructions_ = true;
  uint64_t last_instruction_ = 0, physical_ = 0;
  unsigned page_shift_ = kPageShift;
  FlatMap frames_;
};

}  // namespace waylab
