// gem5's packet traces: "gem5", a header and packets, each a protobuf message after its length.
#pragma once

#include "traces/files/decoders/decoder.hpp"

namespace waylab {

class Gem5Decoder final : public Decoder {
 public:
  explicit Gem5Decoder(Sink sink) : Decoder(sink, "record", true) {}

 private:
  static constexpr uint64_t kMostMessageBytes = 1 << 20;
  static constexpr uint64_t kInstructionFetch = 0x100, kUncacheable = 0x400;
  enum Field { kCommand = 2, kAddress, kSize, kFlags, kRequestor, kFields = 8 };
  enum Command {  // as numbered in gem5 24.0
    kRead = 1,
    kWrite = 4,
    kWritebackDirty = 7,
    kWriteClean = 9,
    kSoftPrefetch = 11,
    kSoftPrefetchExclusive = 12,
    kHardPrefetch = 13,
    kWriteLine = 16,
    kUpgrade = 17,
    kReadExclusive = 22,
    kReadClean = 24,
    kReadShared = 25,
    kLoadLocked = 26,
    kStoreConditional = 27,
  };

  // Of up to eight bytes, all at once: their seven-bit groups are joined in pairs, three times.
  static bool read_short_varint(const char*& at, uint64_t& value) {
    const auto bytes = little_endian<uint64_t>(at);
    const uint64_t last_bytes = ~bytes & 0x8080808080808080;
    if (!last_bytes) return false;
    value = bytes & (last_bytes ^ (last_bytes - 1));
    value = (value & 0x007f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
    value = (value & 0x00003fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
    value = (value & 0x000000000fffffff) | (value & 0x0fffffff00000000) >> 4;
    at += __builtin_ctzll(last_bytes) / 8 + 1;
    return true;
  }

  // False if the bytes run out first.
  static bool read_varint(const char*& at, const char* end, uint64_t& value) {
    if (at < end && !(*at & 0x80)) return value = *at++, true;
    if (end - at >= 8 && read_short_varint(at, value)) return true;
    value = 0;
    for (unsigned shift = 0; at < end; shift += 7) {
      if (shift > 63) reject("a number is longer than 64 bits");
      const uint8_t byte = *at++;
      value |= uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  size_t decode(std::string_view block) override {
    const char *at = block.data(), *const end = at + block.size();
    if (!past_magic_) {
      if (block.size() < 4) return 0;
      if (block.substr(0, 4) != "gem5")
        reject("it does not start with gem5, as a packet trace does");
      past_magic_ = true;
      at += 4;
    }
    return with_best_isa([&](auto isa) {
      const char* whole_until = at;
      for (uint64_t length; read_varint(at, end, length); whole_until = at += length, ++done) {
        if (length > kMostMessageBytes) reject("it claims to be longer than 1 MiB");
        if (length > size_t(end - at)) break;
        if (std::exchange(past_header_, true))
          read_packet<decltype(isa)>(at, at + length);
        else
          --done;
      }
      return size_t(whole_until - block.data());
    });
  }

  void finish(std::string rest) override {
    if (!rest.empty()) reject("cut short after " + std::to_string(rest.size()) + " bytes");
  }

  template <class Isa>
  void read_packet(const char* at, const char* end) {
    uint64_t fields[kFields] = {};
    unsigned given = 0;
    while (at < end) {
      const uint8_t tag = *at++;
      if (tag % 8 || tag / 8 >= kFields || !read_varint(at, end, fields[tag / 8]))
        reject("it is not a gem5 packet of tick, command, address and size");
      given |= 1 << tag / 8;
    }
    if (~given & (1 << kCommand | 1 << kAddress | 1 << kSize))
      reject("the packet lacks its command, address or size");
    if (fields[kFlags] & (kInstructionFetch | kUncacheable)) return;
    perform<Isa>(fields);
  }

  // A core's own commands go through L1; those that only a cache sends are past it already.
  template <class Isa>
  void perform(const uint64_t* fields) {
    const uint64_t command = fields[kCommand], address = fields[kAddress];
    const uint64_t bit = uint64_t{command < 64} << command % 64;  // so that no test branches
    const auto is = [&](auto... commands) { return bool(bit & ((1 << commands) | ...)); };
    const bool stores = is(kWrite, kStoreConditional),
               writes_back = is(kWritebackDirty, kWriteClean);
    const bool by_core = is(kRead, kLoadLocked, kWrite, kStoreConditional);
    const bool owns = is(kWriteLine, kUpgrade, kReadExclusive);
    const bool prefetches = is(kSoftPrefetch, kSoftPrefetchExclusive, kHardPrefetch);
    if (!(by_core || writes_back || owns || prefetches || is(kReadClean, kReadShared))) {
      ++sink_.l1.tallies[kMiscellaneous];
      return;
    }
    // gem5 gives all write-backs a requestor of their own, which is no thread.
    if (!writes_back) sink_.select_thread(fields[kRequestor]);
    if (prefetches) return sink_.l1.software_prefetch(address);
    const uint32_t size_bytes = checked_size(fields[kSize]);
    if (by_core) return sink_.l1.access<Isa>(address, size_bytes, stores);
    sink_.l1.access_past_l1(address, size_bytes, owns || writes_back, writes_back);
  }

  bool past_magic_ = false, past_header_ = false;
};

}  // namespace waylab
