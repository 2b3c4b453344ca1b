# Broadwell-DE. The memory curve is an E5-2680 v4's, scaled to two channels of DDR4-2133.
name: xeon-d-1540
cores: 8
clock: 2.0GHz
l2: {size: 256KiB, ways: 8, latency: 12}
llc: {slices: 8, sets: 2048, ways: 12, inclusive: true, replacement: srrip, latency: 50, peer_latency: 90}
classes: 16
classes_with_mba: 0
ddio: {mask: 0xc00}
nic: {queue_rate: 15.1GB/s, packet: 29.2ns}
memory:
  loaded_latency: [[0GB/s, 74ns], [5GB/s, 80ns], [16GB/s, 91ns], [26GB/s, 104ns], [32GB/s, 204ns]]
core: {hidden_cycles: 42, reads_in_flight: 10, prefetches_in_flight: 17.5, window: 192}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, l2.size, l2.ways, llc.slices, llc.sets, llc.ways, llc.inclusive, classes, l2.latency]
  inferred: [llc.latency, ddio.mask, memory.loaded_latency, core.prefetches_in_flight]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, clock, llc.replacement, llc.peer_latency, core.hidden_cycles, core.reads_in_flight]
