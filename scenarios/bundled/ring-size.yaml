# After Yuan et al., ISCA 2021. Try: waylab zero-loss ring-size --set tenants.router.workload.ring=64
description: A router with a small ring drops packets whenever its core pauses.
platform: xeon-gold-6140
duration: 250ms
warmup: 50ms
tenants:
  router:
    priority: critical
    pages: 1G
    workload: {kind: forwarder, rate: 40Gbps, packet: 64B, ring: 1024, flows: 1e6}
