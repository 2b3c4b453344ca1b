// The bare routines of SDCP's sanitizers. Python calls them only on x86-64.
#pragma once

#include <sys/mman.h>

#include <cstring>
#include <string>
#include <system_error>
#include <vector>

#include "backends/host/load/real_pages.hpp"
#include "models/kernel/simd.hpp"

namespace waylab {

// Some lines of a buffer.
class RealLines {
 public:
  RealLines(std::shared_ptr<RealPages> pages, const std::vector<uint32_t>& indexes)
      : pages_(std::move(pages)) {
    for (const uint32_t index : indexes) {
      if (index >= pages_->size_bytes() / kLineBytes)
        throw std::out_of_range("the line is not in the buffer");
      lines_.push_back(pages_->line(index));
    }
  }

  // Out of every cache.
  void flush() const {
#ifdef __x86_64__
    for (char* line : lines_) _mm_clflush(line);
    _mm_mfence();
#endif
  }

  void write() const {
    for (volatile char* line : lines_) *line = *line + 1;
  }

  // Each round sends each line's slice a request.
  void read_and_flush(uint64_t rounds) const {
    for (uint64_t round = 0; round < rounds; ++round) {
      for (volatile char* line : lines_) [[maybe_unused]]
        const char read = *line;
      flush();
    }
  }

 private:
  std::shared_ptr<RealPages> pages_;
  std::vector<char*> lines_;
};

// A generated function, in memory that is never writable and executable at once.
class MachineCode {
 public:
  explicit MachineCode(const std::string& code) : size_bytes_(code.size()) {
    start_ = mmap(nullptr, size_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start_ == MAP_FAILED) throw std::system_error(errno, std::generic_category());
    std::memcpy(start_, code.data(), size_bytes_);
    if (mprotect(start_, size_bytes_, PROT_READ | PROT_EXEC)) {
      const int refusal = errno;
      munmap(start_, size_bytes_);
      throw std::system_error(refusal, std::generic_category(), "generated code may not run");
    }
  }
  MachineCode(const MachineCode&) = delete;
  ~MachineCode() { munmap(start_, size_bytes_); }

  void run(uint64_t times) const {
    for (uint64_t done = 0; done < times; ++done) reinterpret_cast<void (*)()>(start_)();
  }

 private:
  size_t size_bytes_;
  void* start_;
};

}  // namespace waylab
