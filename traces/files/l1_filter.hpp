// Passes a program's accesses through a fixed L1, once, since no policy can change its outcome.
#pragma once

#include <deque>
#include <memory>

#include "traces/files/l1_set.hpp"
#include "traces/files/page_numbers.hpp"

namespace waylab {

// Kinds of record that only some formats tell apart.
enum Tally { kBranches, kModifies, kMiscellaneous, kRepeats, kPrefetches, kFlushes, kTallies };

class L1Filter {
 public:
  static constexpr uint32_t kMostAccessBytes = 1 << 16;

  L1Filter() = default;
  L1Filter(const L1Filter&) = delete;  // it points into itself

  // `id` is the trace's own; a thread gets its number and its L1 when it is first named.
  void select_thread(uint64_t id) {
    if (threads() && id == thread_id_) return;
    const uint32_t number = thread_numbers_.number(thread_id_ = id) - 1;
    if (number >= kMostTraceThreads)
      throw TraceError("the trace has more than 4096 threads, which is the limit");
    if (number == cores_.size()) cores_.emplace_back();
    if (number != thread_) end_turn();
    core_ = &cores_[thread_ = number];
  }

  void add_instructions(uint32_t count) {
    instructions += count;
    pending_instructions_ += count;
    implied_instructions_ = 0;
    if (pending_instructions_ - count >= kLongestGap) emit_quiet();
  }

  // Code is counted, to show how much a replay leaves out, and is not simulated.
  void fetch(uint64_t address) {
    add_instructions(1);
    const uint64_t line = address >> kLineShift;
    if (std::exchange(recent_code_[line % recent_code_.size()], line + 1) != line + 1)
      note_code(line);
  }

  // The recorder counts accesses itself, and passes on only the lines that can change L1.
  void add_accesses(uint32_t more_loads, uint32_t more_stores) {
    loads += more_loads;
    stores += more_stores;
    pending_accesses_ += more_loads + more_stores;
  }

  // Entries are numbered from 1. A value's origin is the newest miss that it needs, or 0.
  using Origin = uint64_t;

  // Makes an access by calling `perform`, and returns the origin of what that loaded.
  template <class Perform>
  Origin after(Origin address_origin, uint64_t address, Perform perform) {
    const size_t index = chunk_.accesses.size();
    perform();
    LatestMiss& latest = latest_misses_[(address >> kLineShift) % kL1Sets];
    if (index == chunk_.accesses.size() || chunk_.accesses[index].operation == Operation::none)
      return std::max(address_origin, latest.line == address >> kLineShift ? latest.origin : 0);
    latest = {address >> kLineShift, entries_before_ + index + 1};
    if (address_origin && latest.origin - address_origin <= UINT8_MAX)
      chunk_.accesses[index].producer = latest.origin - address_origin;
    return latest.origin;
  }

  void add_mispredictions(uint32_t count) { chunk_.mispredictions += count; }

  template <class Isa>
  void touch_counted(uint64_t address, bool write) {
    touch<Isa>(region_line(address >> kLineShift), write, Operation::load);
  }

  // An access that spans lines counts once and touches each.
  template <class Isa>
  void access(uint64_t address, uint32_t size_bytes, bool write) {
    if (bypassed) return access_past_l1(address, size_bytes, write, false);
    count(write);
    for_each_line(address, size_bytes,
                  [&](uint32_t line) { touch<Isa>(line, write, Operation::load); });
    if (pending_accesses_ >= kLongestGap) emit_quiet();
  }

  // A miss or a write-back of a cache that was simulated when the trace was made.
  [[gnu::noinline]] void access_past_l1(uint64_t address, uint32_t size_bytes, bool write,
                                        bool writes_back) {
    count(write);
    for_each_line(address, size_bytes, [&](uint32_t line) {
      emit(line, write ? Operation::store : Operation::load,
           writes_back ? Pace::posted : pace_of_miss(line));
    });
  }

  [[gnu::noinline]] void software_prefetch(uint64_t address) {
    ++tallies[kPrefetches];
    if (bypassed)
      return emit(region_line(address >> kLineShift), Operation::prefetch, Pace::posted);
    touch<Portable>(region_line(address >> kLineShift), false, Operation::prefetch);
  }

  [[gnu::noinline]] void flush(uint64_t address, uint32_t size_bytes) {
    ++tallies[kFlushes];
    if (!size_bytes) return;
    for_each_line(address, size_bytes, [&](uint32_t line) {
      if (core_->sets[line % kL1Sets].remove(L1Set::entry_for(line / kL1Sets)) & L1Set::kDirty)
        emit(line, Operation::store, Pace::posted);
      emit(line, Operation::flush, Pace::posted);
    });
  }

  void expect(uint64_t address) const { pages_.prefetch(address >> kPageShift); }

  std::shared_ptr<Chunk> take_chunk() {
    end_turn();
    pages_.hand_over_new(chunk_);
    entries_before_ += chunk_.accesses.size();
    chunk_.has_dependences = has_dependences;
    chunk_.instructions = std::exchange(chunk_instructions_, 0);
    auto taken = std::make_shared<Chunk>(std::exchange(chunk_, {}));
    chunk_.accesses.reserve(taken->accesses.size() * 9 / 8);
    return taken;
  }

  size_t threads() const { return thread_numbers_.size(); }
  size_t code_lines() const { return code_lines_.size(); }

  bool bypassed = false;  // the trace has been through an L1 already
  bool has_dependences = false;
  uint64_t instructions = 0, loads = 0, stores = 0;
  std::array<uint64_t, kTallies> tallies{};

 private:
  static_assert(kL1Sets == kLinesPerPage, "a page's number is its lines' tag");
  static constexpr int32_t kLongestGap = 4096;  // keeps a core's clock close to the others'
  static constexpr int32_t kLongestStepLines = 32;
  static constexpr size_t kMostCodeLines = 1 << 22;

  struct Run {
    uint32_t last_line;
    int32_t step_lines;
  };

  struct Core {
    std::array<L1Set, kL1Sets> sets;
    std::array<Run, 32> runs{};
  };

  struct LatestMiss {
    uint64_t line;
    Origin origin;
  };

  void count(bool write) {
    ++(write ? stores : loads);
    ++pending_accesses_;
    pending_instructions_ += implied_instructions_;
  }

  uint32_t region_line(uint64_t line) {
    return pages_.of(line / kLinesPerPage) * kLinesPerPage + line % kLinesPerPage;
  }

  template <class Visit>
  void for_each_line(uint64_t address, uint32_t size_bytes, Visit visit) {
    uint64_t line = address >> kLineShift;
    const uint64_t last = line + (address % kLineBytes + size_bytes - 1) / kLineBytes;
    do visit(region_line(line));
    while (line++ < last);
  }

  template <class Isa>
  void touch(uint32_t line, bool write, Operation fill) {
    L1Set& set = core_->sets[line % kL1Sets];
    const uint32_t entry = L1Set::entry_for(line / kL1Sets);
    const unsigned way = set.find(Isa{}, entry);
    const uint32_t old = set.ways[way];
    if ((old & ~L1Set::kDirty) == entry) return set.replace_as_newest(Isa{}, way, old | write);
    set.replace_as_newest(Isa{}, kL1Ways - 1, entry | write);
    emit(line, fill, fill == Operation::prefetch ? Pace::posted : pace_of_miss(line));
    if (old & L1Set::kDirty)
      emit(L1Set::page_of(old) * kL1Sets + line % kL1Sets, Operation::store, Pace::posted);
  }

  // Like Intel's prefetchers, this follows 32 pages, and picks up a run of neighbouring lines or
  // a repeated step. It expects a run to go on into the next page.
  Pace pace_of_miss(uint32_t line) {
    Run& run = core_->runs[line / kLinesPerPage % 32];
    const int32_t step = line - run.last_line;
    const bool is_run = (step == 1) | (step == -1) | ((step == run.step_lines) & (step != 0));
    const int32_t followed = std::abs(step) < kLongestStepLines ? step : 0;
    run = {line, followed};
    if (!is_run) return Pace::overlapped;
    if ((line + step) / kLinesPerPage != line / kLinesPerPage)
      core_->runs[(line + step) / kLinesPerPage % 32] = {line, followed};
    return Pace::streamed;
  }

  void emit(uint32_t line, Operation operation, Pace pace) {
    chunk_instructions_ += pending_instructions_;
    Access& access = chunk_.accesses.emplace_back();
    access.line = line;
    access.instructions = std::exchange(pending_instructions_, 0);
    access.accesses = std::exchange(pending_accesses_, 0);
    access.operation = operation;
    access.pace = pace;
  }

  [[gnu::noinline]] void emit_quiet() {
    ++chunk_.quiet_entries;
    emit(0, Operation::none, Pace::posted);
  }

  void end_turn() {
    if (pending_instructions_ || pending_accesses_) emit_quiet();
    chunk_.end_turn(thread_, chunk_.accesses.size());
  }

  [[gnu::noinline]] void note_code(uint64_t line) {
    if (code_lines_.size() < kMostCodeLines) code_lines_.number(line);
  }

  std::deque<Core> cores_ = std::deque<Core>(1);
  Core* core_ = &cores_.front();
  FlatMap thread_numbers_, code_lines_;
  uint64_t thread_id_ = 0;
  uint32_t thread_ = 0;
  PageNumbers pages_;
  std::array<uint64_t, 512> recent_code_{};
  int64_t pending_instructions_ = 0;
  int32_t pending_accesses_ = 0;
  int32_t implied_instructions_ = 1;  // for each access, in a trace that records none
  Chunk chunk_;
  uint64_t chunk_instructions_ = 0, entries_before_ = 0;
  std::array<LatestMiss, kL1Sets> latest_misses_{};
};

}  // namespace waylab
