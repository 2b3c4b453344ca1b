# Broadwell. The memory curve is an E5-2680 v4's, measured by the Flemish Supercomputer Centre.
name: xeon-e5-4660-v4
cores: 16
clock: 2.2GHz
l2: {size: 256KiB, ways: 8, latency: 12}
llc: {slices: 16, sets: 2048, ways: 20, inclusive: true, replacement: srrip, latency: 50, peer_latency: 90}
classes: 16
classes_with_mba: 0
ddio: {mask: 0xc0000}
nic: {queue_rate: 15.1GB/s, packet: 29.2ns}
memory:
  loaded_latency: [[0GB/s, 74ns], [11GB/s, 80ns], [35GB/s, 91ns], [58GB/s, 104ns], [72GB/s, 204ns]]
core: {hidden_cycles: 42, reads_in_flight: 10, prefetches_in_flight: 17.5, window: 192}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.slices, llc.sets, llc.ways, llc.inclusive, classes, l2.latency, llc.latency]
  inferred: [ddio.mask, memory.loaded_latency]
  fitted: [core.prefetches_in_flight]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, llc.replacement, llc.peer_latency, core.hidden_cycles, core.reads_in_flight]
