// One set of the L1 that traces pass through. Its eight ways fill one vector register.
#pragma once

#include <algorithm>
#include <array>

#include "models/kernel/simd.hpp"
#include "traces/streams/stream.hpp"

namespace waylab {

// Ways are kept newest first. Each holds its page's number plus 1, above a dirty bit; 0 is empty.
struct alignas(32) L1Set {
  static_assert(kL1Ways == 8);
  static constexpr uint32_t kDirty = 1;
  static uint32_t entry_for(uint32_t page) { return (page + 1) << 1; }
  static uint32_t page_of(uint32_t entry) { return (entry >> 1) - 1; }

  // The way that holds the entry, or else the oldest.
  unsigned find(Portable, uint32_t entry) const {
    unsigned way = 0;
    while (way < kL1Ways - 1 && (ways[way] & ~kDirty) != entry) ++way;
    return way;
  }

  void replace_as_newest(Portable, unsigned way, uint32_t entry) {
    for (; way > 0; --way) ways[way] = ways[way - 1];
    ways[0] = entry;
  }

#ifdef WAYLAB_AVX2
  WAYLAB_AVX2 unsigned find(Avx2, uint32_t entry) const {
    const __m256i pages = _mm256_srli_epi32(*reinterpret_cast<const __m256i*>(ways), 1);
    const __m256i same = _mm256_cmpeq_epi32(pages, _mm256_set1_epi32(entry >> 1));
    return _tzcnt_u32(_mm256_movemask_ps(__m256(same)) | 1 << (kL1Ways - 1));
  }

  WAYLAB_AVX2 void replace_as_newest(Avx2, unsigned way, uint32_t entry) {
    __m256i& all = *reinterpret_cast<__m256i*>(ways);
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i moves = _mm256_cmpgt_epi32(_mm256_set1_epi32(way + 1), lanes);  // -1 or 0
    const __m256i aged = _mm256_permutevar8x32_epi32(all, _mm256_add_epi32(lanes, moves));
    all = _mm256_blend_epi32(aged, _mm256_set1_epi32(entry), 1);
  }
#endif

  // Gives the entry as it was, or 0.
  uint32_t remove(uint32_t entry) {
    const unsigned way = find(Portable{}, entry);
    const uint32_t found = ways[way];
    if ((found & ~kDirty) != entry) return 0;
    std::copy(ways + way + 1, ways + kL1Ways, ways + way);
    ways[kL1Ways - 1] = 0;
    return found;
  }

  uint32_t ways[kL1Ways] = {};
};

}  // namespace waylab
