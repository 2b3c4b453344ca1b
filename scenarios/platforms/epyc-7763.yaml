# Zen 3 at its boost clock. The L3's and idle memory's latency follow Spare Cores' pointer chase on an
# EPYC 7443P. Memory's peak is taken to be 80 % of what its channels carry.
name: epyc-7763
vendor: amd
l3_domains: 8
cores: 64
clock: 3.5GHz
l2: {size: 512KiB, ways: 8, latency: 12}
llc: {slices: 8, sets: 4096, ways: 16, sparse_masks: true, latency: 43, peer_latency: 68}
classes: 16
classes_with_mba: 0
ddio: {kind: none}
memory:
  loaded_latency: [[0GB/s, 98ns], [85GB/s, 113ns], [140GB/s, 140ns], [164GB/s, 200ns]]
  other_socket_latency: 220ns
core: {hidden_cycles: 40, reads_in_flight: 24, window: 256}
tlb: {4K: [64, 2048], 2M: [64, 2048], 1G: [64, 64]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.ways, llc.sparse_masks, classes, ddio.kind]
  inferred: [l3_domains, llc.latency]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, l2.latency, llc.slices, llc.sets, llc.inclusive, llc.replacement, llc.peer_latency, memory.loaded_latency, memory.other_socket_latency, core.hidden_cycles, core.reads_in_flight]
