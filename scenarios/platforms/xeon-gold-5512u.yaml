# Emerald Rapids. The memory curve is the Platinum 8480+'s.
name: xeon-gold-5512u
cores: 28
clock: 2.1GHz
l2: {size: 2MiB, ways: 16, latency: 16}
llc: {slices: 28, sets: 2048, ways: 15, inclusive: false, replacement: srrip, latency: 80, peer_latency: 120, clock: 2.1GHz}
classes: 8  # the L3 has 15, but Linux gives no more than the L2's allocation has
ddio: {mask: 0x6000}
memory:
  loaded_latency: [[0GB/s, 116ns], [120GB/s, 135ns], [200GB/s, 165ns], [233GB/s, 223ns]]
core: {hidden_cycles: 72, reads_in_flight: 16, window: 512}
tlb: {4K: [64, 2048], 2M: [32, 1024], 1G: [8, 1024]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.slices, llc.sets, llc.ways, llc.inclusive, classes]
  inferred: [ddio.mask, memory.loaded_latency]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, l2.latency, llc.latency, llc.replacement, llc.peer_latency, core.hidden_cycles, core.reads_in_flight]
