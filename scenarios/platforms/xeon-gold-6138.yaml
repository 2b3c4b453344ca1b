# Skylake. The memory curve and the fitted keys are the Gold 6140's.
name: xeon-gold-6138
cores: 20
clock: 2.0GHz
l2: {size: 1MiB, ways: 16, latency: 14}
llc: {slices: 20, sets: 2048, ways: 11, inclusive: false, replacement: srrip, latency: 56, peer_latency: 96, clock: 2.4GHz}
classes: 16
classes_with_mba: 8
ddio: {mask: 0x600, consumed_mask: 0x003, borrowed_mask: 0x002, bimodal: false, kept: 0.3}
nic: {queue_rate: 15.1GB/s, packet: 29.2ns}
memory:
  loaded_latency: [[0GB/s, 90ns], [25GB/s, 101ns], [55GB/s, 116ns], [82GB/s, 129ns], [105GB/s, 166ns]]
core: {hidden_cycles: 62, reads_in_flight: 12, prefetches_in_flight: 15.9, pause: 9.28us}
basis:
  measured: [tlb.4K, tlb.2M, tlb.1G, clock, l2.size, l2.ways, llc.slices, llc.sets, llc.ways, llc.inclusive, classes, classes_with_mba, l2.latency, ddio.mask]
  inferred: [cores, llc.latency, ddio.consumed_mask, memory.loaded_latency, core.reads_in_flight, ddio.bimodal, ddio.borrowed_mask, ddio.kept, nic.queue_rate, nic.packet, core.prefetches_in_flight, core.pause]
  assumed: [core.sibling_speed, core.misprediction, llc.hop, llc.replacement, llc.peer_latency, core.hidden_cycles]
