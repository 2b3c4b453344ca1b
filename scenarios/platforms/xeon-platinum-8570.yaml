# The large Emerald Rapids die at its all-core turbo clock. The LLC's latency follows Spare Cores'
# pointer chase on a Platinum 8488C, and the memory curve is the Platinum 8480+'s.
name: xeon-platinum-8570
cores: 56
clock: 3.0GHz
l2: {size: 2MiB, ways: 16, latency: 16}
llc: {slices: 60, sets: 4096, ways: 20, latency: 106, peer_latency: 150, clock: 3.0GHz}
classes: 8
ddio: {mask: 0xc0000}
memory:
  loaded_latency: [[0GB/s, 116ns], [120GB/s, 135ns], [200GB/s, 165ns], [233GB/s, 223ns]]
core: {hidden_cycles: 96, reads_in_flight: 16, window: 512}
tlb: {4K: [64, 2048], 2M: [32, 1024], 1G: [8, 1024]}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, cores, clock, l2.size, l2.ways, llc.ways, classes]
  inferred: [llc.slices, llc.sets, ddio.mask]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, l2.latency, llc.latency, llc.replacement, llc.peer_latency, memory.loaded_latency, core.hidden_cycles, core.reads_in_flight]
