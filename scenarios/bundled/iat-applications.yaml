# After Yuan et al., ISCA 2021, who place the last three tenants at random over ways 3 to 10. This
# is the unlucky draw: the application has DDIO's ways. Swap its mask with a reader's for the others.
# The paper ran SPEC CPU2006; the application here is a made-up program that is sensitive to memory.
description: Four chains of network functions slow an application that shares DDIO's ways.
platform: xeon-gold-6140
duration: 8s
warmup: 4s
policy: {name: iat, resize_tenants: false}
tenants:
  chain-a: &chain
    priority: critical
    group: network
    mask: 0x007
    pages: 1G
    workload:
      kind: forwarder
      rate: 20Gbps
      packet: 1500B
      flows: 1000
      functions: [{work: 100}, {writes: true}, {entry: 128B, work: 50}]  # firewall, statistics, NAT
  chain-b: *chain
  chain-c: *chain
  chain-d: *chain
  small-reader:
    mask: 0x018
    workload: {kind: random, size: 1MiB}
  large-reader:
    mask: 0x060
    workload: {kind: random, size: 10MiB}
  application:
    priority: critical
    mask: 0x600
    workload:
      kind: profile
      cpi: 0.7
      parallel: 3
      loops: [[1MiB, 8], [2MiB, 6], [8MiB, 4], [128MiB, 2]]
