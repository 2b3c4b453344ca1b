# Zen 5 at its all-core boost clock. Latencies are those of the EPYC 9654, in cycles for the L3.
# Memory's peak is taken to be 80 % of what its channels carry.
name: epyc-9655
vendor: amd
l3_domains: 12
cores: 96
clock: 4.1GHz
l2: {size: 1MiB, ways: 16, latency: 14}
llc: {slices: 8, sets: 4096, ways: 16, sparse_masks: true, latency: 52, peer_latency: 77}
classes: 16
classes_with_mba: 0
ddio: {kind: io_alloc}
memory:
  loaded_latency: [[0GB/s, 113ns], [240GB/s, 130ns], [395GB/s, 160ns], [461GB/s, 225ns]]
  other_socket_latency: 220ns
core: {hidden_cycles: 40, reads_in_flight: 24, window: 448}
tlb: {4K: [96, 4096], 2M: [96, 4096], 1G: [96, 1024]}
basis:
  measured: [cores, clock, l2.size, l2.ways, llc.ways, llc.sparse_masks, classes, ddio.kind]
  inferred: [l3_domains]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, l2.latency, llc.latency, llc.slices, llc.sets, llc.inclusive, llc.replacement, llc.peer_latency, memory.loaded_latency, memory.other_socket_latency, core.hidden_cycles, core.reads_in_flight]
