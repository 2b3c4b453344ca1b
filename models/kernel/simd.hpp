// The few operations that look at every way of a set at once, in two equivalent forms.
#pragma once

#include <atomic>
#include <cstdint>

#if defined(__x86_64__)
#include <immintrin.h>
#define WAYLAB_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#endif

namespace waylab {

using WayBits = uint32_t;  // bit i stands for way i

inline unsigned lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
inline WayBits lowest_of(WayBits ways) { return ways & -ways; }
// In place of a branch that the host would mispredict.
inline WayBits all_if(bool condition) { return -WayBits{condition}; }
inline unsigned count_bits(uint64_t bits) { return __builtin_popcountll(bits); }

// Recency of a set's ways: 0 is the newest. Lanes past the last way hold kUnranked.
struct alignas(32) Ranks {
  static constexpr unsigned kLanes = 32;
  static constexpr int8_t kUnranked = 127;
  int8_t of[kLanes];

  explicit Ranks(unsigned ways) {
    for (unsigned way = 0; way < kLanes; ++way) of[way] = way < ways ? ways - 1 - way : kUnranked;
  }
};

struct Portable {
  // The ways among the first `kLanes`, a multiple of 8, that hold one of the wanted tags.
  template <unsigned kLanes, class... Tags>
  static WayBits match(const uint32_t* tags, Tags... wanted) {
    WayBits found = 0;
    for (unsigned way = 0; way < kLanes; ++way)
      found |= WayBits{((tags[way] == wanted) || ...)} << way;
    return found;
  }

  static WayBits ranked(const Ranks& ranks, int8_t rank) {
    unsigned way = 0;
    while (ranks.of[way] != rank) ++way;
    return WayBits{1} << way;
  }

  static void make_newest(Ranks& ranks, int8_t rank) {
    for (int8_t& other : ranks.of) other = other == rank ? 0 : other + (other < rank);
  }

  static void make_oldest(Ranks& ranks, int8_t rank, int8_t oldest) {
    for (int8_t& other : ranks.of)
      other = other == rank ? oldest : other - (other > rank && other <= oldest);
  }

  static WayBits oldest_of(const Ranks& ranks, WayBits ways) {
    unsigned oldest = lowest_bit(ways);
    for (; ways; ways &= ways - 1)
      if (ranks.of[lowest_bit(ways)] > ranks.of[oldest]) oldest = lowest_bit(ways);
    return WayBits{1} << oldest;
  }

  static WayBits nth_bit(WayBits ways, unsigned index) {
    for (; index; --index) ways &= ways - 1;
    return lowest_of(ways);
  }
};

#ifdef WAYLAB_AVX2
struct Avx2 {
  template <unsigned kLanes, class... Tags>
  WAYLAB_AVX2 static WayBits match(const uint32_t* tags, Tags... wanted) {
    const __m256i lanes = *reinterpret_cast<const __m256i*>(tags);
    const WayBits found =
        _mm256_movemask_ps(__m256((_mm256_cmpeq_epi32(lanes, _mm256_set1_epi32(wanted)) | ...)));
    if constexpr (kLanes > 8) return found | match<kLanes - 8>(tags + 8, wanted...) << 8;
    return found;
  }

  WAYLAB_AVX2 static WayBits ranked(const Ranks& ranks, int8_t rank) {
    const __m256i all = *reinterpret_cast<const __m256i*>(ranks.of);
    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(all, _mm256_set1_epi8(rank)));
  }

  WAYLAB_AVX2 static void make_newest(Ranks& ranks, int8_t rank) {
    __m256i& all = *reinterpret_cast<__m256i*>(ranks.of);
    const __m256i chosen = _mm256_set1_epi8(rank);
    const __m256i aged = _mm256_sub_epi8(all, _mm256_cmpgt_epi8(chosen, all));
    all = _mm256_andnot_si256(_mm256_cmpeq_epi8(chosen, all), aged);
  }

  WAYLAB_AVX2 static void make_oldest(Ranks& ranks, int8_t rank, int8_t oldest) {
    __m256i& all = *reinterpret_cast<__m256i*>(ranks.of);
    const __m256i chosen = _mm256_set1_epi8(rank), last = _mm256_set1_epi8(oldest);
    const __m256i older =
        _mm256_andnot_si256(_mm256_cmpgt_epi8(all, last), _mm256_cmpgt_epi8(all, chosen));
    all = _mm256_blendv_epi8(_mm256_add_epi8(all, older), last, _mm256_cmpeq_epi8(chosen, all));
  }

  // Keeps the ways that have each bit of the rank set, from the highest bit down, if any has.
  WAYLAB_AVX2 static WayBits oldest_of(const Ranks& ranks, WayBits ways) {
    __m256i all = _mm256_slli_epi16(*reinterpret_cast<const __m256i*>(ranks.of), 3);
    for (unsigned bit = 0; bit < 5; ++bit, all = _mm256_add_epi8(all, all)) {
      const WayBits older = ways & _mm256_movemask_epi8(all);
      ways = older ? older : ways;
    }
    return ways;
  }

  WAYLAB_AVX2 static WayBits nth_bit(WayBits ways, unsigned index) {
    return _pdep_u32(1u << index, ways);
  }
};

// Inlining the whole body here is what lets ordinary templates use AVX2 instructions.
template <class Body>
WAYLAB_AVX2 __attribute__((flatten)) auto call_with_avx2(Body& body) {
  return body(Avx2{});
}

inline bool cpu_has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}
#else
inline bool cpu_has_avx2() { return false; }
#endif

inline std::atomic<bool> avx2_enabled{cpu_has_avx2()};

// Calls body(Avx2{}) or body(Portable{}). Wrap a whole loop where speed matters.
template <class Body>
auto with_best_isa(Body&& body) {
#ifdef WAYLAB_AVX2
  if (avx2_enabled.load(std::memory_order_relaxed)) return call_with_avx2(body);
#endif
  return body(Portable{});
}

}  // namespace waylab
