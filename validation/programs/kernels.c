// Small programs that each stress a core in one way: kernels NAME BYTES OPERATIONS.
// It prints the nanoseconds that an operation took. A recording starts at the mark.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kMark = 0x7761796c, kHugeBytes = 2 << 20, kLineWords = 8 };

static uint64_t *words, count, state = 1;

static inline uint64_t below(uint64_t bound) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 32) * bound >> 32;
}

static void fill_ascending(void) {
  for (uint64_t at = 0; at < count; ++at) words[at] = at;
}

// Sattolo's shuffle, which leaves one cycle.
static void link_lines(void) {
  for (uint64_t at = 0; at < count; at += kLineWords) words[at] = at;
  for (uint64_t line = count / kLineWords - 1; line; --line) {
    uint64_t *one = words + line * kLineWords, *other = words + below(line) * kLineWords, held = *one;
    *one = *other;
    *other = held;
  }
}

static uint64_t chase(uint64_t operations) {
  static uint64_t at;
  while (operations--) at = words[at];
  return at;
}

static uint64_t gather(uint64_t operations) {
  uint64_t sum = 0;
  while (operations--) sum += words[below(count)];
  return sum;
}

static uint64_t stream(uint64_t operations) {
  static uint64_t at;
  uint64_t sum = 0;
  for (; operations--; at = at + kLineWords < count ? at + kLineWords : 0)
    sum += words[at] + words[at + 4];
  return sum;
}

static uint64_t histogram(uint64_t operations) {
  while (operations--) ++words[below(count)];
  return words[0];
}

// Each probe reads a bucket and then its row, and one in four does not match.
static uint64_t hash_join(uint64_t operations) {
  uint64_t sum = 0;
  while (operations--) {
    const uint64_t row = words[words[below(count / kLineWords) * kLineWords]];
    if (row / kLineWords % 4) sum += below(row);
  }
  return sum;
}

static uint64_t binary_search(uint64_t operations) {
  uint64_t sum = 0;
  while (operations--) {
    const uint64_t key = below(count), *first = words;
    for (uint64_t left = count; left > 1; left -= left / 2)
      first = first[left / 2] <= key ? first + left / 2 : first;
    sum += *first;
  }
  return sum;
}

static int compare(const void* one, const void* other) {
  return (*(uint64_t*)one > *(uint64_t*)other) - (*(uint64_t*)one < *(uint64_t*)other);
}

// Runs of 4,096 keys, one after another through the buffer.
static uint64_t sort(uint64_t operations) {
  enum { kRun = 4096 };
  static uint64_t first;
  for (; operations >= kRun; operations -= kRun, first = (first + kRun) % count) {
    for (uint64_t at = first; at < first + kRun; ++at) words[at] = below(count);
    qsort(words + first, kRun, sizeof *words, compare);
  }
  return words[0];
}

// Rows times columns of one square matrix. An operation is one product.
static uint64_t matrix_multiply(uint64_t operations) {
  static uint64_t cell;
  uint64_t side = 1, sum = 0;
  while ((side + 1) * (side + 1) < count) ++side;
  for (side -= side % 2 == 0; operations >= side; operations -= side, ++cell)
    for (uint64_t at = 0; at < side; ++at)
      sum += words[cell / side % side * side + at] * words[at * side + cell % side];
  return sum;
}

static const struct Kernel {
  const char* name;
  void (*prepare)(void);
  uint64_t (*run)(uint64_t operations);
} kKernels[] = {
    {"chase", link_lines, chase},         {"gather", fill_ascending, gather},
    {"stream", fill_ascending, stream},   {"histogram", fill_ascending, histogram},
    {"hash-join", link_lines, hash_join}, {"binary-search", fill_ascending, binary_search},
    {"sort", fill_ascending, sort},       {"matrix-multiply", fill_ascending, matrix_multiply},
};

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int given, char** arguments) {
  const struct Kernel *kernel = kKernels, *end = kKernels + sizeof kKernels / sizeof *kKernels;
  while (given == 4 && kernel < end && strcmp(kernel->name, arguments[1])) ++kernel;
  if (given != 4 || kernel == end) return 2;
  const uint64_t bytes = atoll(arguments[2]), operations = atoll(arguments[3]);
  if (posix_memalign((void**)&words, kHugeBytes, bytes + kHugeBytes)) return 1;
  madvise(words, bytes + kHugeBytes, MADV_HUGEPAGE);
  count = bytes / sizeof *words;
  kernel->prepare();
  getpgid(kMark);
  volatile uint64_t result = kernel->run(operations);  // warms the caches
  const double start_ns = now_ns();
  result += kernel->run(operations);
  printf("%f\n", (now_ns() - start_ns) / operations);
}
