// The rows of a CSV of addresses. address_csv.py reads the header, and says what each column is.
#pragma once

#include "traces/files/decoders/text.hpp"

namespace waylab {

enum class Column {
  ignored,
  hex_address,
  decimal_address,
  operation,
  is_write,
  is_read,
  size,
  thread,
  instructions
};

class AddressCsv : public Format {
 public:
  static constexpr bool kNamesThreads = true;
  static constexpr char kExpected[] = "a row with a value for each column";

  // In a trace of what reaches memory, a write is a write-back.
  AddressCsv(std::vector<Column> columns, char separator, bool is_at_memory)
      : columns_(std::move(columns)), separator_(separator), is_at_memory_(is_at_memory) {}

  template <class Isa>
  bool read(Sink& sink, Cursor& line) {
    if (is_empty(line)) return true;
    Row row;
    for (size_t index = 0; index < columns_.size(); ++index) {
      if (index && !take_separator(line)) return false;
      read_cell(line, columns_[index], row);
    }
    if (!line.at_end() && separator_ != ' ' && !is_empty(line))
      reject("it has more cells than the first row; a number must not hold a separator");
    sink.select_thread(row.thread);
    const bool fetches = row.operation == 'i', writes = row.operation == 'w';
    if (row.instructions > fetches)  // a fetch counts itself
      sink.l1.add_instructions(checked_gap(row.instructions) - fetches);
    if (fetches)
      sink.l1.fetch(row.address);
    else if (is_at_memory_ && sink.l1.bypassed)
      sink.l1.access_past_l1(row.address, checked_size(row.size), writes, writes);
    else
      sink.l1.access<Isa>(row.address, checked_size(row.size), writes);
    return true;
  }

 private:
  struct Row {
    uint64_t address = 0, size = 1, thread = 0, instructions = 0;
    char operation = 'r';
  };

  bool is_empty(Cursor line) const {
    while (*line.at == separator_ || *line.at == '"' || Cursor::is_blank(*line.at)) ++line.at;
    return line.at_end();
  }

  void skip_padding(Cursor& line) const {
    while (*line.at != separator_ && Cursor::is_blank(*line.at)) ++line.at;
  }

  bool take_separator(Cursor& line) const {
    if (separator_ == ' ') return !line.skip_blanks().at_end();
    return *line.at == separator_ && ++line.at;
  }

  bool at_cell_end(const Cursor& line) const { return line.at_end() || *line.at == separator_; }

  void read_cell(Cursor& line, Column column, Row& row) const {
    skip_padding(line);
    const bool quoted = line.take("\"");
    const Cursor start = line;
    if (column == Column::ignored) {
      for (bool inside = quoted; !line.at_end() && (inside || !at_cell_end(line)); ++line.at)
        inside ^= quoted && *line.at == '"';
      return;
    }
    const bool understood = read_value(line, column, row) && (!quoted || line.take("\""));
    skip_padding(line);
    if (!understood || !at_cell_end(line)) reject_cell(start, column);
  }

  bool read_value(Cursor& line, Column column, Row& row) const {
    if (column == Column::hex_address) return line.hex(row.address);
    if (column == Column::decimal_address)
      return line.decimal_unless_0x(row.address) && skip_zero_fraction(line);
    if (column == Column::operation) return read_operation(line, row.operation);
    if (column == Column::is_write) return read_flag(line, row.operation, 'w', 'r');
    if (column == Column::is_read) return read_flag(line, row.operation, 'r', 'w');
    return read_count(line, column == Column::size     ? row.size
                            : column == Column::thread ? row.thread
                                                       : row.instructions);
  }

  // Where a comma may be the decimal mark, 1.000 may be a thousand.
  bool skip_zero_fraction(Cursor& line) const {
    if (!line.take(".0")) return true;
    size_t zeros = 1;
    for (; *line.at == '0'; ++line.at) ++zeros;
    return zeros != 3 || separator_ == ',' || separator_ == ' ';
  }

  // A whole number, which may be written 8.0 or 1e6.
  bool read_count(Cursor& line, uint64_t& count) const {
    uint64_t power = 0;
    if (!line.decimal_unless_0x(count) || !skip_zero_fraction(line)) return false;
    if ((line.take("e+") || line.take("e")) && (!line.decimal(power) || power > 19)) return false;
    while (power--)
      if (__builtin_mul_overflow(count, 10, &count)) return false;
    return true;
  }

  static bool read_operation(Cursor& line, char& operation) {
    const auto any = [&](auto... words) { return (line.take(words) || ...); };
    operation = any("read", "load", "ld", "rd", "r", "l")     ? 'r'
                : any("write", "store", "st", "wr", "w", "s") ? 'w'
                : any("ifetch", "fetch", "i")                 ? 'i'
                                                              : 0;
    return operation;
  }

  bool read_flag(Cursor& line, char& operation, char if_set, char if_clear) const {
    operation = line.take("1") || line.take("true")    ? if_set
                : line.take("0") || line.take("false") ? if_clear
                                                       : 0;
    return operation && skip_zero_fraction(line);
  }

  [[noreturn, gnu::noinline]] void reject_cell(Cursor cell, Column column) const {
    std::string text;
    for (; !at_cell_end(cell) && *cell.at != '"' && *cell.at != '\r' && text.size() < 40; ++cell.at)
      text.push_back(*cell.at < ' ' || *cell.at > '~' ? '?' : *cell.at);
    const bool is_address = column == Column::hex_address || column == Column::decimal_address;
    const bool rounded = text.find("E+") != text.npos || text.find("e+") != text.npos;
    reject("'" + text + "' is not " +
           (is_address && rounded           ? "a whole address; a spreadsheet has rounded it"
            : column == Column::hex_address ? "a hex address"
            : is_address ? "a decimal address; for hex, write 0x or name the column address_hex"
            : column == Column::is_write || column == Column::is_read ? "0, 1, true or false"
            : column == Column::operation ? "an operation: R, W, read, write, load, store or fetch"
                                          : "a whole number without separators"));
  }

  std::vector<Column> columns_;
  char separator_;
  bool is_at_memory_;
};

}  // namespace waylab
