# After Farshin et al., ATC 2020. Try: waylab sweep ddio-bench --vary ddio.ways=2..6
description: A forwarder's 4,096 buffers overflow DDIO's two ways.
platform: {preset: xeon-gold-6140, clock: 3GHz}
duration: 40ms
warmup: 20ms
tenants:
  forwarder:
    pages: 1G
    workload: {kind: forwarder, rate: 99.4Gbps, packet: 1024B, ring: 4096}
