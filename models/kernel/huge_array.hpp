// A large array that is read at random, on huge pages where the host offers them: with small
// ones, most accesses to a simulated LLC would miss the host's TLB.
#pragma once

#include <new>
#include <vector>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace waylab {

template <class T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>&) {}

  T* allocate(size_t count) {
    const size_t unit = unit_bytes(count), bytes = (count * sizeof(T) + unit - 1) / unit * unit;
    void* memory = ::operator new(bytes, std::align_val_t{unit});
#ifdef MADV_HUGEPAGE
    if (unit == kHugeBytes) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, size_t count) {
    ::operator delete(memory, std::align_val_t{unit_bytes(count)});
  }

  bool operator==(HugePageAllocator) const { return true; }
  bool operator!=(HugePageAllocator) const { return false; }

 private:
  static constexpr size_t kHugeBytes = 2 << 20;

  static size_t unit_bytes(size_t count) {
    return count * sizeof(T) >= kHugeBytes / 8 ? kHugeBytes : 64;
  }
};

template <class T>
using Table = std::vector<T, HugePageAllocator<T>>;

}  // namespace waylab
