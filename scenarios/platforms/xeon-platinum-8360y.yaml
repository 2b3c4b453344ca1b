# Ice Lake. The memory curve was measured on this part by the Flemish Supercomputer Centre.
name: xeon-platinum-8360y
cores: 36
clock: 2.4GHz
l2: {size: 1.25MiB, ways: 20, latency: 14}
llc: {slices: 36, sets: 2048, ways: 12, inclusive: false, replacement: srrip, latency: 64, peer_latency: 104, clock: 2.4GHz}
classes: 15
classes_with_mba: 15
ddio: {mask: 0xc00}
memory:
  loaded_latency: [[0GB/s, 89ns], [48GB/s, 100ns], [87GB/s, 110ns], [149GB/s, 154ns], [164GB/s, 185ns], [176GB/s, 264ns]]
core: {hidden_cycles: 66, reads_in_flight: 12, prefetches_in_flight: 20.6, window: 352}
tlb: {4K: [64, 2048], 2M: [32, 1024], 1G: [8, 1024]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.slices, llc.sets, llc.ways, llc.inclusive, classes, memory.loaded_latency]
  inferred: [ddio.mask, llc.replacement]
  fitted: [core.prefetches_in_flight]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, classes_with_mba, l2.latency, llc.latency, llc.peer_latency, core.hidden_cycles, core.reads_in_flight]
