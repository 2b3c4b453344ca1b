# After Yuan et al., ISCA 2021. Two equal readers have masks of their own, but one has DDIO's ways.
description: A tenant whose private ways are also DDIO's loses lines to the NIC.
platform: xeon-gold-6140
duration: 1s
warmup: 200ms
tenants:
  router:
    priority: critical
    mask: 0x003
    pages: 1G
    workload: {kind: forwarder, rate: 40Gbps, packet: 1500B, ring: 1024}
  apart:
    mask: 0x030
    workload: {kind: random, size: 4MiB}
  on-ddio:
    mask: 0x600
    workload: {kind: random, size: 4MiB}
