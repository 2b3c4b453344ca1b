# All nine ways outside DDIO's are given out, and the scan outgrows its share after two seconds.
description: A recording of SQLite, a cache-hungry scan and a 40 Gb/s router share one socket.
platform: xeon-gold-6140
duration: 30s
warmup: 1s
tenants:
  router:
    cores: 2
    priority: critical
    ways: 2
    pages: 1G
    workload: {kind: forwarder, rate: 40Gbps, packet: 1500B, ring: 4096}
  sqlite:
    priority: critical
    ways: 3
    workload: {kind: trace, file: sqlite.wlt}
  batch:
    ways: 2
    workload: {kind: sequential, size: 256MiB, instructions: 200}
  scan:
    priority: critical
    ways: 2
    workload: {kind: random, size: 2MiB}
events:
  - {at: 2s, set: {tenants.scan.workload.size: 10MiB}}
