// The memory that a service's requests touch. A run that simulates one set in N keeps a store N
// times smaller in those sets and sends one lookup in N there, whole. Each key of it stands for N
// keys of neighbouring popularity. Sampling the real store's lines instead would leave the hit rate
// to whether the few hottest keys happen to be kept.
#pragma once

#include "sim/engine/agent.hpp"
#include "traces/streams/generator.hpp"

namespace waylab {

// How long recent simulated operations stalled, for the others to draw from.
class Outcomes {
 public:
  void add(double cycles) {
    summed_[(count_ + 1) % kKept] = summed_[count_ % kKept] + cycles;
    ++count_;
    window_ = std::clamp((count_ - changed_at_) / 2, std::min(count_ / 2 + 1, kFewest), kKept - 1);
  }

  // Draws then come from the later half of what follows, which leaves the transient out.
  void note_change() { changed_at_ = count_; }

  // The total for so many operations in skipped time.
  double draw(uint64_t operations, Random& random) const {
    return draw_among(window_, operations, random);
  }

  // In simulated time the draws are recent, or they would lag behind a cache that is filling.
  double draw_recent(uint64_t operations, Random& random) const {
    return draw_among_latest(window_ / 8, operations, random);
  }

  // For a queue that follows the simulated time since it last reported.
  double draw_unreported(uint64_t operations, Random& random) const {
    return draw_among_latest(count_ - reported_at_, operations, random);
  }

  void note_report() { reported_at_ = count_; }

 private:
  static constexpr uint64_t kKept = 1 << 15, kFewest = 64, kFewestRecent = 512;

  double draw_among_latest(uint64_t count, uint64_t operations, Random& random) const {
    const uint64_t enough = std::max({count, kFewestRecent, 4 * operations});
    return draw_among(std::min(window_, enough), operations, random);
  }

  double draw_among(uint64_t window, uint64_t operations, Random& random) const {
    const uint64_t run = std::min(operations, window);
    if (!run) return 0;
    const uint64_t end = count_ - random.below(window - run + 1);
    const double cycles = summed_[end % kKept] - summed_[(end - run) % kKept];
    return run == operations ? cycles : cycles * operations / run;
  }

  std::vector<double> summed_ = std::vector<double>(kKept);
  uint64_t count_ = 0, changed_at_ = 0, reported_at_ = 0, window_ = 0;
};

// The simulated lines of one mapping.
class ScaledMemory {
 public:
  ScaledMemory(std::shared_ptr<Region> region, std::shared_ptr<Footprint> footprint)
      : region_(std::move(region)), footprint_(std::move(footprint)) {}

  Outcomes outcomes;

 protected:
  // How many of the next operations are simulated. Cores take requests in turn, so at even gaps
  // the same cores would get all of them.
  uint64_t take_share(double operations) {
    due_ += operations / footprint_->weight();
    const uint64_t due = std::clamp(std::floor(due_ + early_), 0.0, std::ceil(operations));
    due_ -= due;
    if (due) early_ += early_ < 1 - kGoldenShare ? kGoldenShare : kGoldenShare - 1;
    return due;
  }

  // For an operation that cannot be simulated now: one of the next is, if its turn has come.
  void defer(double operations) { due_ = std::min(due_ + operations / footprint_->weight(), 2.0); }

  // Requests are gathered and then performed as one run, in which the host can prefetch their sets.
  // The core waits for the first of some lines, and its prefetcher brings the rest.
  void ask(Operation operation, uint32_t first, uint32_t lines) {
    const Region::Locator locate(*region_);
    for (uint32_t line = 0; line < lines; ++line)
      asked_.push_back({locate(line_at(first + line)),
                        operation,
                        uint8_t(line ? Pace::streamed : Pace::dependent),
                        0,
                        {}});
  }

  void ask_for_walk(uint32_t index, Pace pace) {
    region_->map_page_table();
    const Line entry = Region::Locator(*region_).table_entry(line_at(index));
    asked_.push_back({entry, Operation::page_walk, uint8_t(Stalls::kWalk + uint8_t(pace)), 0, {}});
  }

  size_t asked() const { return asked_.size(); }

  // Returns the requests with their sources, which last until the next call.
  const Request* perform_asked(World& world, Port& port, size_t walks = 0) {
    const size_t count = asked_.size();
    std::swap(asked_, performed_);
    asked_.clear();
    performed_.resize(count + kLookahead);
    Requester& who = port.requester;
    who.weight = footprint_->weight();
    for (Request *first = performed_.data(), *const last = first + count, *end; first < last;
         first = end) {
      end = first + std::min<size_t>(last - first, kMostRequests);
      if (who.l2)
        world.caches.perform_accesses(who, first, end, region_->shared());
      else
        world.caches.perform_all(who, first, end);
    }
    port.progress[kTlbMisses] += walks * who.weight;
    port.progress[kSimulatedAccesses] += count - walks;
    world.work += count - walks;
    return performed_.data();
  }

  // Returns the cycles for which some performed requests stalled the core.
  double stall(Port& core, const Stalls& stalls, const Request* first, const Request* end) const {
    const Stalls::Cycles cycles = stalls.sum(first, end);
    core.progress[kMissStallCycles] += cycles.on_miss * footprint_->weight();
    return cycles.all;
  }

  const Footprint& footprint() const { return *footprint_; }

 private:
  static constexpr double kGoldenShare = 0.6180339887498949;

  uint32_t line_at(uint32_t index) const { return (*footprint_)[index % footprint_->kept()]; }

  std::shared_ptr<Region> region_;
  std::shared_ptr<Footprint> footprint_;
  double due_ = 0, early_ = 0;
  std::vector<Request> asked_, performed_;
};

// A hash index, and then a value for each key.
class Store : public ScaledMemory {
 public:
  static constexpr uint32_t kKeysPerIndexLine = 8;

  Store(std::shared_ptr<Region> region, std::shared_ptr<Footprint> lines, uint32_t value_lines,
        double exponent, double write_share, double walks_per_lookup,
        double further_walks_per_lookup, uint64_t key)
      : ScaledMemory(std::move(region), std::move(lines)),
        value_lines_(value_lines),
        keys_(keys_in(footprint().kept(), value_lines)),
        real_keys_(keys_in(footprint().lines(), value_lines)),
        order_(keys_, key),
        power_(exponent == 1 ? 1e-6 : 1 - exponent),
        first_bound_(std::pow(0.5, power_)),
        last_bound_(std::pow(real_keys_ + 0.5, power_)),
        write_share_(write_share),
        walks_per_lookup_(walks_per_lookup),
        further_walks_per_lookup_(further_walks_per_lookup) {}

  // Returns the cycles stalled.
  double look_up(World& world, Port& core, const Stalls& stalls, uint64_t lookups, Random& random) {
    core.progress[kAccesses] += lookups * (value_lines_ + 1.0);
    if (footprint().fits_l1()) return 0;
    const uint64_t simulated = take_share(lookups);
    double total = outcomes.draw_recent(lookups - simulated, random);
    if (!simulated) return total;
    size_t walks = 0;
    starts_.assign(1, 0);
    for (uint64_t done = 0; done < simulated; ++done) {
      const uint32_t key = order_(draw_rank(random));
      const uint32_t value = (keys_ - 1) / kKeysPerIndexLine + 1 + key * value_lines_;
      const Operation use = random.fraction() < write_share_ ? Operation::store : Operation::load;
      ask(Operation::load, key / kKeysPerIndexLine, 1);
      ask(use, value, value_lines_);
      for (walks_due_ += walks_per_lookup_; walks_due_ >= 1; --walks_due_, ++walks)
        ask_for_walk(walks_due_ >= 2 ? key / kKeysPerIndexLine : value, Pace::dependent);
      further_walks_due_ += further_walks_per_lookup_;
      for (uint32_t page = 1; further_walks_due_ >= 1; --further_walks_due_, ++walks, ++page)
        ask_for_walk(value + std::min(page * kLinesPerPage, value_lines_ - 1), Pace::streamed);
      starts_.push_back(asked());
    }
    const Request* requests = perform_asked(world, core, walks);
    for (uint64_t done = 0; done < simulated; ++done) {
      const double cycles =
          stall(core, stalls, requests + starts_[done], requests + starts_[done + 1]);
      outcomes.add(cycles);
      total += cycles;
    }
    return total;
  }

 private:
  static uint32_t keys_in(uint32_t lines, uint32_t value_lines) {
    return std::max(lines / (value_lines + 1.0 / kKeysPerIndexLine), 1.0);
  }

  // Rank r, counted from 1, has the area under x^-exponent from r - 1/2 to r + 1/2.
  uint32_t draw_rank(Random& random) const {
    const double bound = first_bound_ + random.fraction() * (last_bound_ - first_bound_);
    const uint64_t rank = std::clamp(std::pow(bound, 1 / power_) - 0.5, 0.0, real_keys_ - 1.0);
    return rank * keys_ / real_keys_;
  }

  uint32_t value_lines_, keys_, real_keys_;
  Permutation order_;
  double power_, first_bound_, last_bound_, write_share_;
  double walks_per_lookup_, walks_due_ = 0;
  double further_walks_per_lookup_, further_walks_due_ = 0;  // for a value's pages after its first
  std::vector<size_t> starts_;                               // of each lookup's requests
};

// The buffers, used in turn, into which a NIC writes requests.
class Inbox : public ScaledMemory {
 public:
  static constexpr uint32_t kNotSimulated = UINT32_MAX;

  // The NIC is two ports, as a DeviceQueue is.
  Inbox(std::shared_ptr<Region> region, std::shared_ptr<Footprint> lines, uint32_t packet_lines,
        uint32_t touched_lines, std::shared_ptr<Port> headers, std::shared_ptr<Port> payload)
      : ScaledMemory(std::move(region), std::move(lines)),
        packet_lines_(packet_lines),
        touched_lines_(touched_lines),
        headers_(std::move(headers)),
        payload_(std::move(payload)) {}

  Outcomes waits;  // for a NIC that memory has held up, as each request's share

  // Returns the buffer's first line. `packets` is below 1 for a piece of a request.
  uint32_t receive(World& world, double packets) {
    // When the queue is full, so are the buffers, and a sample of them may be one short. Writing
    // over an unread one would miss, where the real ring writes a buffer that was just read.
    if (unread_ >= footprint().kept() / packet_lines_ && footprint().weight() > 1) {
      defer(packets);
      return kNotSimulated;
    }
    if (!take_share(packets)) return kNotSimulated;
    ++unread_;
    if (next_line_ + packet_lines_ > footprint().kept()) next_line_ = 0;
    const double wait_cycles = world.wait_for_memory(*headers_, [&] {
      ask(Operation::dma_write, next_line_, 1);
      perform_asked(world, *headers_);
      ask(Operation::dma_write, next_line_ + 1, packet_lines_ - 1);
      perform_asked(world, *payload_);
    });
    owed_cycles_ = std::max(owed_cycles_, wait_cycles);
    return std::exchange(next_line_, next_line_ + packet_lines_);
  }

  // Its request may be older than these buffers.
  void discard(uint32_t buffer) { unread_ -= buffer != kNotSimulated && unread_ > 0; }

  // Returns the cycles stalled.
  double read(World& world, Port& core, const Stalls& stalls, uint32_t buffer, double packets,
              Random& random) {
    core.progress[kAccesses] += packets * touched_lines_;
    if (buffer == kNotSimulated) return packets * outcomes.draw_recent(1, random);
    discard(buffer);
    ask(Operation::load, buffer, touched_lines_);
    const Request* requests = perform_asked(world, core);
    const double cycles = stall(core, stalls, requests, requests + touched_lines_);
    outcomes.add(cycles);
    waits.add(owed_cycles_ / footprint().weight());
    return packets * cycles + std::exchange(owed_cycles_, 0);
  }

 private:
  uint32_t packet_lines_, touched_lines_, next_line_ = 0, unread_ = 0;
  double owed_cycles_ = 0;  // that the next request waits for a NIC that memory has held up
  std::shared_ptr<Port> headers_, payload_;
};

}  // namespace waylab
