# Ice Lake. The memory curve is the Platinum 8360Y's, scaled to DDR4-2666.
name: xeon-silver-4314
cores: 16
clock: 2.4GHz
l2: {size: 1.25MiB, ways: 20, latency: 14}
llc: {slices: 16, sets: 2048, ways: 12, inclusive: false, replacement: srrip, latency: 70, peer_latency: 110, clock: 2.4GHz}
classes: 15
classes_with_mba: 15
ddio: {mask: 0xc00}
memory:
  loaded_latency: [[0GB/s, 89ns], [40GB/s, 100ns], [72GB/s, 110ns], [124GB/s, 154ns], [137GB/s, 185ns], [147GB/s, 264ns]]
core: {hidden_cycles: 66.8, reads_in_flight: 12, prefetches_in_flight: 20.6, window: 352}
tlb: {4K: [64, 2048], 2M: [32, 1024], 1G: [8, 1024]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.slices, llc.sets, llc.ways, llc.inclusive, classes]
  inferred: [ddio.mask, memory.loaded_latency, core.prefetches_in_flight]
  fitted: [core.hidden_cycles, llc.replacement]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, classes_with_mba, l2.latency, llc.latency, llc.peer_latency, core.reads_in_flight]
