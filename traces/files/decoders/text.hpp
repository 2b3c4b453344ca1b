// The text formats of other tools.
#pragma once

#include "traces/files/decoders/lines.hpp"

namespace waylab {

// Takes R or W as a word.
inline bool read_direction(Cursor& line, bool& write) {
  write = line.take("w");
  return (write || line.take("r")) && line.at_gap();
}

inline uint32_t checked_gap(uint64_t instructions) {
  if (instructions >= UINT32_MAX) reject("a gap of more than 4294967294 instructions");
  return instructions;
}

struct Lackey : Format {
  static constexpr char kExpected[] =
      "a lackey record such as ' L 04a2b3c0,8'. Record with --log-file, so that the program's own "
      "output stays out";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    if (line.take("sb ")) return true;  // of --trace-superblocks
    const char kind = line.lower();
    if (kind != 'i' && kind != 'l' && kind != 's' && kind != 'm')
      return line.take("==") || line.take("--");  // Valgrind's own remarks
    ++line.at;
    uint64_t address, size;
    if (!line.at_gap() || !line.skip_blanks().hex(address) || !line.take(",") ||
        !line.skip_blanks().decimal(size) || !line.skip_blanks().at_end())
      return false;
    sink.l1.tallies[kModifies] += kind == 'm';
    if (kind == 'i') sink.l1.fetch(address);
    if (kind == 'l' || kind == 'm') sink.l1.access<Isa>(address, checked_size(size), false);
    if (kind == 's' || kind == 'm') sink.l1.access<Isa>(address, checked_size(size), true);
    return true;
  }
};

enum DineroLabel { kDinRead, kDinWrite, kDinFetch, kDinMiscellaneous, kDinClean, kDinInvalidate };

template <class Isa>
bool perform_dinero(L1Filter& l1, uint64_t label, uint64_t address, uint64_t size) {
  l1.tallies[kMiscellaneous] += label == kDinMiscellaneous;
  if (label == kDinFetch)
    l1.fetch(address);
  else if (label <= kDinMiscellaneous)
    l1.access<Isa>(address, checked_size(size), label == kDinWrite);
  else if (label <= kDinInvalidate)  // a cleaned line stays cached
    l1.flush(address, label == kDinInvalidate && size ? checked_size(size) : 0);
  return label <= kDinInvalidate;
}

struct Din : Format {
  static constexpr char kExpected[] = "a din record such as '0 ff2f80' (0 to 5 and a hex address)";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    uint64_t label, address;
    return line.hex(label) && line.at_gap() && line.skip_blanks().hex(address) && line.at_gap() &&
           perform_dinero<Isa>(sink.l1, label, address & ~uint64_t{3}, 4);
  }
};

struct ExtendedDin : Format {
  static constexpr char kExpected[] =
      "an extended din record such as 'r ff2f80 4' (r, w, i, m, c or v, a hex address and size)";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    constexpr char kLetters[] = "rwimcv";
    uint64_t label = 0, address, size;
    while (kLetters[label] && kLetters[label] != line.lower()) ++label;
    ++line.at;
    return line.at_gap() && line.skip_blanks().hex(address) && line.at_gap() &&
           line.skip_blanks().hex(size) && line.at_gap() &&
           perform_dinero<Isa>(sink.l1, label, address, size);
  }
};

// Both of Pin's example tools, and the common edit that appends a thread.
struct PinAtrace : Format {
  static constexpr bool kNamesThreads = true;
  static constexpr char kExpected[] = "a pinatrace record such as '0x400570: R 0x601030'";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    uint64_t code, address, size = 1, thread = 0;
    bool write;
    if (!line.hex(code) || !line.take(":") || !read_direction(line.skip_blanks(), write))
      return false;
    if (line.skip_blanks().take("(nil)")) return true;  // how printf writes a null pointer
    if (!line.hex(address) || !(line.at_gap() || *line.at == ';')) return false;
    if (!line.skip_blanks().at_end() && *line.at != ';' && !line.decimal(size)) return false;
    while (!line.at_end() && *line.at != ';') ++line.at;
    if (line.take(";") && line.skip_blanks().take("tid:") && !line.skip_blanks().decimal(thread))
      return false;
    sink.select_thread(thread);
    sink.l1.access<Isa>(address, checked_size(size), write);
    return true;
  }
};

// The instructions before an access, its address, and then R, W or the address of a write-back.
struct RamulatorCpu : Format {
  static constexpr char kExpected[] = "a Ramulator CPU record such as '3 20734016 20846400'";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    uint64_t gap, address, evicted;
    bool write = false;
    if (!line.decimal(gap) || !line.at_gap() || !line.skip_blanks().decimal_unless_0x(address) ||
        !line.at_gap())
      return false;
    const bool evicts = line.skip_blanks().decimal_unless_0x(evicted);
    if (!evicts && !line.at_end() && !read_direction(line, write)) return false;
    if (!line.skip_blanks().at_end()) return false;
    sink.l1.add_instructions(checked_gap(gap) + 1);
    sink.l1.access<Isa>(address, 1, write);
    if (evicts) sink.l1.access_past_l1(evicted, 1, true, true);
    return true;
  }
};

// Requests that reach memory, in which a write is a write-back.
struct RamulatorMemory : Format {
  static constexpr char kExpected[] =
      "a Ramulator memory record such as '0x12345680 R' or 'LD 0x12345680'";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    uint64_t address;
    bool write = line.take("st");
    const bool understood = write || line.take("ld")
                                ? line.skip_blanks().decimal_unless_0x(address)
                                : line.hex(address) && line.at_gap() &&
                                      (line.skip_blanks().at_end() || read_direction(line, write));
    if (!understood || !line.skip_blanks().at_end()) return false;
    if (sink.l1.bypassed)
      sink.l1.access_past_l1(address, 1, write, write);
    else
      sink.l1.access<Isa>(address, 1, write);
    return true;
  }
};

// What drmemtrace's `-tool view` prints. Headings, markers and disassembly carry no access.
struct DrMemTraceView : Format {
  static constexpr bool kNamesThreads = true;
  static constexpr char kExpected[] =
      "a drmemtrace view record such as '11 8: W0.T21548 write 8 byte(s) @ 0x7fff413f5be8'";

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    uint64_t ordinal, thread, size, address;
    if (!line.decimal(ordinal) || !line.skip_blanks().decimal(ordinal)) return true;
    if (!line.take(":")) return false;
    if (line.skip_blanks().take("w") && !(line.decimal(ordinal) && line.take("."))) return false;
    line.take("t");
    if (!line.decimal(thread)) return false;
    Cursor name = line.skip_blanks();
    while (!line.at_gap()) ++line.at;
    if (!line.skip_blanks().decimal(size) || !line.take(" byte(s) @ "))
      return !name.take("read ") && !name.take("write ") && !name.take("ifetch ");
    if (!line.hex(address)) return false;
    sink.select_thread(thread);
    const bool write = name.take("write");
    if (write || name.take("read"))
      sink.l1.access<Isa>(address, checked_size(size), write);
    else if (name.take("ifetch"))
      sink.l1.fetch(address);
    else if (name.take("non-fetched"))
      ++sink.l1.tallies[kRepeats];
    else if (name.take("dflush"))
      sink.l1.flush(address, size ? checked_size(size) : 0);
    else if (name.take("pref") && !name.take("etch-i") && !name.take("-i"))
      sink.l1.software_prefetch(address);
    return true;
  }
};

}  // namespace waylab
