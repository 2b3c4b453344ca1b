# Try: waylab run leaky-dma --set ddio.ways=6, or --set tenants.router.workload.ring=512
description: Receive buffers outgrow DDIO's two ways, so packets spill to memory.
platform: xeon-gold-6140
duration: 1s
warmup: 200ms
ddio: {ways: 2}
tenants:
  router:
    cores: 2
    priority: critical
    ways: 2
    pages: 1G
    workload: {kind: forwarder, rate: 40Gbps, packet: 1500B, ring: 2048}
