# Granite Rapids at its all-core turbo clock, with the three sub-NUMA nodes that it has by default.
# The LLC's and idle memory's latency follow Spare Cores' pointer chase on a Xeon 6975P-C.
name: xeon-6980p
cores: 128
clock: 3.2GHz
l2: {size: 2MiB, ways: 16, latency: 16}
llc: {slices: 126, sets: 4096, ways: 16, nodes: 3, sparse_masks: true, latency: 134, peer_latency: 180, clock: 3.2GHz}
classes: 8
ddio: {mask: 0xc000}
memory:
  loaded_latency: [[0GB/s, 148ns], [260GB/s, 170ns], [430GB/s, 205ns], [490GB/s, 280ns]]
  other_socket_latency: 260ns
  # From Linux's MBA self-test. It gave no rate under 60 %, since each was below 2,500 MiB/s.
  mba_delay: 125ns
  mba_steps: [1, 0.5, 0.333, 0.25, 0.2, 0.105, 0.088, 0.078, 0.069]
core: {hidden_cycles: 96, reads_in_flight: 16, window: 512}
tlb: {4K: [96, 2048], 2M: [32, 1024], 1G: [8, 1024]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.ways, llc.nodes, llc.sparse_masks]
  inferred: [llc.slices, llc.sets, llc.latency, ddio.mask]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, classes, l2.latency, llc.replacement, llc.peer_latency, memory.loaded_latency, memory.other_socket_latency, core.hidden_cycles, core.reads_in_flight]
