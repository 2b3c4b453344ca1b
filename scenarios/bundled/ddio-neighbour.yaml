# After Farshin et al., ATC 2020. Set the neighbour's mask to 0x030, 0x0c0 or 0x600 to compare.
description: A neighbour in the two lowest ways evicts packets, though nobody shares its mask.
platform: {preset: xeon-gold-6140, clock: 3GHz}
duration: 80ms
warmup: 40ms
tenants:
  forwarder:
    mask: 0x0c0
    bandwidth: 40%
    pages: 1G
    workload: {kind: forwarder, rate: 99.4Gbps, packet: 1024B, ring: 4096}
  neighbour:
    mask: 0x003
    bandwidth: 40%
    workload: {kind: sequential, size: 64MiB}
