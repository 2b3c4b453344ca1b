# As Intel's Memory Latency Checker: fewer `instructions` between the load's reads raise the traffic.
description: A pointer chase measures memory's latency while the other cores load it.
platform: xeon-gold-6140
duration: 30ms
warmup: 15ms
tenants:
  chase:
    pages: 1G
    workload: {kind: chase, size: 1GiB}
  load:
    cores: 17
    pages: 1G
    workload: {kind: sequential, size: 8GiB, instructions: 8}
