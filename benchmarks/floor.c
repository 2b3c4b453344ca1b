// The least that --exact can cost: the host memory that an access touches, with no rule applied.
#include <stdint.h>
#include <stdlib.h>

enum { kAhead = 16, kLineWords = 8, kL2SetWords = 16 };

// Reads each address, and updates one set of L2 and one of the LLC, which it prefetches.
uint64_t touch_sets(const uint64_t* addresses, size_t count, size_t l2_sets, size_t llc_sets,
                    size_t llc_set_words) {
  uint64_t* l2 = calloc(l2_sets * kL2SetWords, sizeof *l2);
  uint64_t* llc = calloc(llc_sets * llc_set_words, sizeof *llc);
  size_t pending[kAhead] = {0};
  uint64_t sum = 0;
  for (size_t index = 0; index < count; ++index) {
    const uint64_t line = addresses[index] / 64;
    const size_t set = pending[index % kAhead];
    const size_t next = (line * 0x9e3779b97f4a7c15 >> 32) * llc_sets >> 32;
    pending[index % kAhead] = next;
    for (size_t word = 0; word < llc_set_words; word += kLineWords) {
      __builtin_prefetch(&llc[next * llc_set_words + word]);
      sum += llc[set * llc_set_words + word]++;
    }
    sum += l2[(line & (l2_sets - 1)) * kL2SetWords]++;
  }
  free(l2);
  free(llc);
  return sum;
}
