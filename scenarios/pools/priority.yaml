# After Eberhardt, UPC 2026.
description: Jobs that rewrite random bytes of a buffer, and run well only if all of it is cached.
jobs:
  random-4m: &priority
    priority: critical
    target_ipce: 90%
    sensitivity: high
    pages: 1G
    workload: {kind: random, size: 4MiB, writes: 1}
  random-6m:
    <<: *priority
    workload: {kind: random, size: 6MiB, writes: 1}
  random-8m:
    <<: *priority
    workload: {kind: random, size: 8MiB, writes: 1}
