// Which cores, or which domains, have ever used a shared line from each group of pages. Looking in
// their caches costs the host less than keeping a table of every line.
#pragma once

#include <vector>

#include "models/kernel/line.hpp"
#include "models/kernel/simd.hpp"

namespace waylab {

class SnoopFilter {
 public:
  void note(Line line, unsigned user) {
    const uint64_t bit = uint64_t{1} << user % kBits;
    if (users(line) & bit) return;
    users_[group_of(line)] |= bit;
    all_users_ |= bit;
  }

  void prefetch(Line line) const { prefetch_line(&users_[group_of(line)]); }

  // As bits, of which each stands for every 64th user.
  uint64_t users(Line line) const { return users_[group_of(line)]; }
  uint64_t all_users() const { return all_users_; }

  // Visits those below `count`.
  template <class Visit>
  static void each_of(uint64_t users, unsigned count, Visit visit) {
    for (; users; users &= users - 1)
      for (unsigned user = lowest_bit(users); user < count; user += kBits) visit(user);
  }

 private:
  static constexpr unsigned kBits = 64, kPagesInGroup = 16, kGroups = 1 << 14;

  static unsigned group_of(Line line) { return line.tag / kPagesInGroup % kGroups; }

  std::vector<uint64_t> users_ = std::vector<uint64_t>(kGroups);
  uint64_t all_users_ = 0;
};

}  // namespace waylab
