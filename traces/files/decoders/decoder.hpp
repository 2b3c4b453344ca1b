// What all formats share: a file comes in blocks cut anywhere, and a fault names its record.
#pragma once

#include <string_view>

#include "traces/files/decoders/little_endian.hpp"
#include "traces/files/l1_filter.hpp"

namespace waylab {

[[noreturn, gnu::noinline]] inline void reject(const std::string& cause) {
  throw TraceError(cause);
}

// Where a format sends its records. Several files may share a filter, as threads of one program.
class Sink {
 public:
  Sink(L1Filter& filter, uint32_t file) : l1(filter), file_(file) {}

  void select_thread(uint64_t id) {
    if (named_ && id == id_) return;
    named_ = true;
    l1.select_thread(key_ = keyed_hash(file_, id_ = id));
  }

  // A file that names no thread is one.
  void resume(bool names_threads) {
    if (named_) return l1.select_thread(key_);
    if (!names_threads) select_thread(0);
  }

  L1Filter& l1;

 private:
  uint32_t file_;
  uint64_t id_ = 0, key_ = 0;
  bool named_ = false;
};

inline uint32_t checked_size(uint64_t size_bytes) {
  if (size_bytes - 1 >= L1Filter::kMostAccessBytes)
    reject("an access of " + std::to_string(size_bytes) + " bytes; allowed: 1 to 65536");
  return size_bytes;
}

class Decoder {
 public:
  Decoder(Sink sink, const char* unit, bool names_threads)
      : sink_(sink), unit_(unit), names_threads_(names_threads) {}
  virtual ~Decoder() = default;

  // An empty block ends the file.
  std::shared_ptr<Chunk> feed(std::string_view block) {
    sink_.resume(names_threads_);
    if (block.empty()) {
      finish(std::exchange(unread_, {}));
    } else {
      if (!unread_.empty()) block = past_unread(block);
      unread_ = std::string(block.substr(decode(block)));
    }
    return sink_.l1.take_chunk();
  }

  // Of the record that is being read, or that could not be.
  std::string place() const { return unit_ + (" " + std::to_string(done + 1)); }

  uint64_t done = 0;  // records or lines

 protected:
  // Takes whole records, and gives their length.
  virtual size_t decode(std::string_view block) = 0;
  virtual void finish(std::string rest) = 0;

  Sink sink_;

 private:
  // Ends the record that the last block cut, copying no more of this one than that needs.
  std::string_view past_unread(std::string_view block) {
    const std::string_view start = block.substr(0, 256);
    const size_t held = unread_.size(), used = decode(unread_.append(start));
    if (used >= held) return block.substr(used - held);
    return unread_.erase(0, used).append(block.substr(start.size()));
  }

  const char* unit_;
  bool names_threads_;
  std::string unread_;
};

// What a format need not say. Each has `read<Isa>(sink, record)` besides.
struct Format {
  static constexpr bool kNamesThreads = false;
  static constexpr size_t kLookaheadRecords = 0;  // if a record starts with its address
  void finish() const {}
};

// For formats whose records are all `kBytes` long.
template <class Records>
class RecordDecoder final : public Decoder {
 public:
  explicit RecordDecoder(Sink sink) : Decoder(sink, "record", Records::kNamesThreads) {}

 private:
  static constexpr size_t kBytes = Records::kBytes, kAhead = Records::kLookaheadRecords * kBytes;

  size_t decode(std::string_view block) override {
    const size_t length = block.size() / kBytes * kBytes;
    with_best_isa([&](auto isa) {
      Sink& sink = sink_;
      for (const char *at = block.data(), *end = at + length; at < end; at += kBytes, ++done) {
        if (kAhead && size_t(end - at) > kAhead)
          sink.l1.expect(little_endian<uint64_t>(at + kAhead));
        records_.template read<decltype(isa)>(sink, at);
      }
    });
    return length;
  }

  void finish(std::string rest) override {
    if (!rest.empty())
      reject("cut short after " + std::to_string(rest.size()) + " of its " +
             std::to_string(kBytes) + " bytes");
    records_.finish();
  }

  Records records_;
};

}  // namespace waylab
