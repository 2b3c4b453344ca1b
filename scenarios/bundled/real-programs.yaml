# docs/workloads.md says how the two traces were recorded.
description: Recordings of SQLite and xz run beside a tenant that streams through memory.
platform: xeon-gold-6140
duration: 2s
warmup: 400ms
tenants:
  sqlite:
    priority: critical
    ways: 4
    workload: {kind: trace, file: sqlite.wlt}
  xz:
    ways: 3
    workload: {kind: trace, file: xz.wlt}
  stream:
    cores: 2
    ways: 2
    workload: {kind: sequential, size: 256MiB}
