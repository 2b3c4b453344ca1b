// Trace formats. Each decoder takes whole records, and the number of the first for its messages.
#pragma once

#include <charconv>
#include <cstring>
#include <string>
#include <string_view>

#include "traces/l1_filter.hpp"

namespace waylab {

inline uint64_t little_endian_word(const char* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  return word;
}

// Bare 64-bit addresses, each a load and one instruction.
template <class Isa>
void decode_addresses(L1Filter& l1, std::string_view block, uint64_t) {
  constexpr size_t kLookaheadBytes = 16 * 8;
  l1.expect(block.size() / 8);
  for (size_t at = 0; at + 8 <= block.size(); at += 8) {
    if (at + kLookaheadBytes + 8 <= block.size())
      l1.prefetch(little_endian_word(&block[at + kLookaheadBytes]));
    l1.add_instructions(1);
    l1.access<Isa>(little_endian_word(&block[at]), 1, false);
  }
}

// ChampSim: 64 bytes an instruction, with two store and four load addresses; 0 is an unused slot.
template <class Isa>
void decode_champsim(L1Filter& l1, std::string_view block, uint64_t record) {
  constexpr size_t kRecordBytes = 64, kIsBranch = 8, kTaken = 9, kStores = 16, kLoads = 32;
  for (size_t at = 0; at + kRecordBytes <= block.size(); at += kRecordBytes, ++record) {
    const char* bytes = &block[at];
    if ((bytes[kIsBranch] | bytes[kTaken]) & ~1)
      throw TraceError("record " + std::to_string(record) +
                       ": its branch flags are not 0 or 1, so this is not a ChampSim trace of "
                       "64-byte records");
    l1.add_instructions(1);
    for (size_t slot = kLoads; slot < kRecordBytes; slot += 8)
      if (const uint64_t address = little_endian_word(bytes + slot))
        l1.access<Isa>(address, 1, false);
    for (size_t slot = kStores; slot < kLoads; slot += 8)
      if (const uint64_t address = little_endian_word(bytes + slot))
        l1.access<Isa>(address, 1, true);
  }
}

inline std::string_view trimmed(std::string_view text) {
  const auto blank = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

template <class Number>
bool parse_whole(std::string_view text, Number& number, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc{} && end == text.data() + text.size();
}

[[noreturn, gnu::noinline]] inline void reject_lackey_line(uint64_t number, std::string_view line) {
  std::string shown(line.substr(0, 40));
  for (char& letter : shown)
    if (letter < ' ' || letter > '~') letter = '?';
  throw TraceError("line " + std::to_string(number) + ": '" + shown +
                   "' is not a lackey record such as ' L 04a2b3c0,8' (I, L, S or M, a hex address "
                   "and a size of 1 to 4096). Record with --log-file, so that the program's own "
                   "output stays out");
}

// Valgrind's lackey: a letter, a hex address, a comma and a size. Its own remarks start == or --.
template <class Isa>
void decode_lackey(L1Filter& l1, std::string_view block, uint64_t number) {
  for (; !block.empty(); ++number) {
    const size_t length = std::min(block.find('\n'), block.size());
    const std::string_view line = trimmed(block.substr(0, length));
    block.remove_prefix(std::min(length + 1, block.size()));
    if (line.empty() || line.substr(0, 2) == "==" || line.substr(0, 2) == "--") continue;
    const char kind = line.front();
    const size_t comma = line.find(',');
    uint64_t address;
    uint32_t size_bytes;
    if (std::string_view("ILSM").find(kind) == line.npos || comma == line.npos ||
        !parse_whole(trimmed(line.substr(1, comma - 1)), address, 16) ||
        !parse_whole(trimmed(line.substr(comma + 1)), size_bytes, 10) || size_bytes - 1 >= 4096)
      reject_lackey_line(number, line);
    if (kind == 'I') l1.add_instructions(1);
    if (kind == 'L' || kind == 'M') l1.access<Isa>(address, size_bytes, false);
    if (kind == 'S' || kind == 'M') l1.access<Isa>(address, size_bytes, true);
  }
}

}  // namespace waylab
