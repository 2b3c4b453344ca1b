// What agents count beside the caches' events. Python reads them by these names.
#pragma once

#include <array>

namespace waylab {

#define WAYLAB_PROGRESS(COUNTER)                                                             \
  COUNTER(kInstructions, "instructions")                                                     \
  COUNTER(kCycles, "cycles")                                                                 \
  COUNTER(kBusyCycles, "busy_cycles") /* those spent on operations */                        \
  COUNTER(kStallCycles, "stall_cycles")                                                      \
  COUNTER(kMissStallCycles, "miss_stall_cycles")                                             \
  COUNTER(kTlbMisses, "tlb_misses")                                                          \
  COUNTER(kAccesses, "accesses")                                                             \
  COUNTER(kOperations, "operations")                                                         \
  COUNTER(kOperationCycles, "operation_cycles") /* summed over operations, waits included */ \
  COUNTER(kOffered, "offered")                                                               \
  COUNTER(kDrops, "drops")                                                                   \
  COUNTER(kRingFill, "ring_fill") /* summed over arrivals */                                 \
  COUNTER(kSimulatedAccesses, "simulated_accesses")

#define WAYLAB_INDEX(index, name) index,
enum Progress : unsigned { WAYLAB_PROGRESS(WAYLAB_INDEX) kProgressCounters };

// The caches' events, memory's, and then Progress.
#define WAYLAB_NAME(index, name) , name
inline constexpr std::array kCounterNames = {
    "llc_hits",       "llc_misses",
    "dma_write_hits", "dma_write_misses",
    "dma_read_hits",  "dma_read_misses",
    "memory_reads",   "memory_writes" WAYLAB_PROGRESS(WAYLAB_NAME)};

}  // namespace waylab
