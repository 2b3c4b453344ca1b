# After Yuan et al., ISCA 2021. Each echo tenant owns one 40 Gb/s port. Nine ways are given out, so
# the critical reader can grow only if somebody shares DDIO's. The summary starts once it has.
description: A critical tenant outgrows its ways, and the only idle ones are DDIO's.
platform: xeon-gold-6140
duration: 25s
warmup: 10s
policy: {name: iat, resize_ddio: false}
tenants:
  echo-a: &echo
    priority: critical
    group: echo
    ways: 3
    pages: 1G
    workload: {kind: forwarder, rate: 40Gbps, packet: 1500B, ring: 1024}
  echo-b: *echo
  batch-a: &batch
    ways: 2
    workload: {kind: random, size: 2MiB}
  batch-b: *batch
  reader:
    priority: critical
    ways: 2
    workload: {kind: random, size: 2MiB}
events:
  - {at: 5s, set: {tenants.reader.workload.size: 10MiB}}
  - {at: 15s, set: {ddio.ways: 4}}
