// What text formats share: lines as people save them, and the numbers on them.
#pragma once

#include "traces/files/decoders/decoder.hpp"

namespace waylab {

constexpr auto kDigitValues = [] {
  std::array<uint8_t, 256> values{};
  for (uint8_t& value : values) value = 255;
  for (int digit = 0; digit < 10; ++digit) values['0' + digit] = digit;
  for (int digit = 0; digit < 6; ++digit) values['a' + digit] = values['A' + digit] = 10 + digit;
  return values;
}();

// A place in a line. The line's newline stops every scan, so none checks for the end.
class Cursor {
 public:
  explicit Cursor(const char* start) : at(start) {}

  static bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }
  bool at_end() const { return *at == '\n'; }
  bool at_gap() const { return at_end() || is_blank(*at); }
  char lower() const { return *at | ('A' <= *at && *at <= 'Z') << 5; }

  Cursor& skip_blanks() {
    while (is_blank(*at)) ++at;
    return *this;
  }

  // `word` is in lower case, and matches either.
  bool take(std::string_view word) {
    Cursor ahead(at);
    for (const char letter : word) {
      if (ahead.lower() != letter) return false;
      ++ahead.at;
    }
    at = ahead.at;
    return true;
  }

  std::string_view rest() const {
    const char* end = at;
    while (*end != '\n') ++end;
    return {at, size_t(end - at)};
  }

  bool hex(uint64_t& number) {
    take("0x");
    return digits<16>(number);
  }
  bool decimal(uint64_t& number) { return digits<10>(number); }
  bool decimal_unless_0x(uint64_t& number) {
    return take("0x") ? digits<16>(number) : digits<10>(number);
  }

  const char* at;

 private:
  template <unsigned kBase>
  bool digits(uint64_t& number) {
    const char *const start = at, *next = at;
    uint64_t value = 0;
    for (unsigned digit; (digit = kDigitValues[uint8_t(*next)]) < kBase; ++next)
      if (__builtin_mul_overflow(value, kBase, &value) ||
          __builtin_add_overflow(value, digit, &value))
        reject("a number does not fit in 64 bits");
    number = value;
    return (at = next) != start;
  }
};

// A format's `read` says whether the line was one of its records; `kExpected` describes them.
template <class Lines>
class LineDecoder final : public Decoder {
 public:
  template <class... Arguments>
  explicit LineDecoder(Sink sink, Arguments... arguments)
      : Decoder(sink, "line", Lines::kNamesThreads), lines_(arguments...) {}

 private:
  static constexpr size_t kLongestLineBytes = 1 << 16;

  // A spreadsheet's error values are none.
  static bool is_comment(Cursor line) {
    const auto any = [&](auto... words) { return (line.take(words) || ...); };
    return line.take("#") && !any("div/0!", "n/a", "name?", "num!", "ref!", "value!");
  }

  size_t decode(std::string_view block) override {
    const size_t length = block.rfind('\n') + 1;
    with_best_isa([&](auto isa) {
      for (const char *at = block.data(), *end = at + length; at < end; ++done) {
        Cursor line(at);
        line.skip_blanks();
        if (!line.at_end() && !is_comment(line) &&
            !lines_.template read<decltype(isa)>(sink_, line))
          reject_line(Cursor(at).rest());
        at = 1 + (line.at_end() ? line.at : (const char*)std::memchr(line.at, '\n', end - line.at));
      }
    });
    if (block.size() - length > kLongestLineBytes) reject_line(block.substr(length));
    return length;
  }

  void finish(std::string rest) override {
    if (!rest.empty()) decode(rest + '\n');
  }

  [[noreturn, gnu::noinline]] static void reject_line(std::string_view line) {
    while (!line.empty() && Cursor::is_blank(line.back())) line.remove_suffix(1);
    std::string shown(line.substr(0, 60));
    for (char& letter : shown)
      if (letter < ' ' || letter > '~') letter = letter == '\t' ? ' ' : '?';
    reject("'" + shown + "' is not " + Lines::kExpected);
  }

  Lines lines_;
};

}  // namespace waylab
