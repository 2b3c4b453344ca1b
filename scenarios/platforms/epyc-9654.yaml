# Zen 4 at its all-core boost clock. The L3's and idle memory's latency follow Spare Cores' pointer chase
# on an EPYC 9354P. Memory's peak is taken to be 80 % of what its channels carry.
name: epyc-9654
vendor: amd
l3_domains: 12
cores: 96
clock: 3.55GHz
l2: {size: 1MiB, ways: 8, latency: 14}
llc: {slices: 8, sets: 4096, ways: 16, sparse_masks: true, latency: 52, peer_latency: 77}
classes: 16
classes_with_mba: 0
ddio: {kind: none}
memory:
  loaded_latency: [[0GB/s, 113ns], [190GB/s, 130ns], [315GB/s, 160ns], [369GB/s, 225ns]]
  other_socket_latency: 220ns
core: {hidden_cycles: 40, reads_in_flight: 24, window: 320}
tlb: {4K: [72, 3072], 2M: [72, 3072], 1G: [72, 72]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.ways, llc.sparse_masks, classes, ddio.kind]
  inferred: [l3_domains, llc.latency]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, l2.latency, llc.slices, llc.sets, llc.inclusive, llc.replacement, llc.peer_latency, memory.loaded_latency, memory.other_socket_latency, core.hidden_cycles, core.reads_in_flight]
