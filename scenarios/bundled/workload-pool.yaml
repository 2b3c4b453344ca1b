# Synthetic programs of the three kinds that partitioning tells apart: those that gain from cache,
# those that stream through it, and those that barely use it. Try: waylab mixes workload-pool
description: Twelve workloads for `waylab mixes` to draw from.
platform: xeon-gold-6140
duration: 200ms
warmup: 80ms
policy: shared
tenants:
  table-small: {workload: {kind: random, size: 4MiB}}
  table-medium: {workload: {kind: random, size: 8MiB, writes: 0.2}}
  table-large: {workload: {kind: random, size: 16MiB}}
  list: {workload: {kind: chase, size: 6MiB, instructions: 40}}
  index: {workload: {kind: zipf, size: 32MiB, exponent: 0.8, instructions: 40}}
  matrix: {workload: {kind: strided, size: 12MiB, stride: 256B, instructions: 20}}
  scan: {workload: {kind: sequential, size: 256MiB}}
  copy: {workload: {kind: sequential, size: 256MiB, writes: 0.5}}
  scatter: {workload: {kind: random, size: 512MiB, parallel: 8, instructions: 20}}
  compute: {workload: {kind: random, size: 512KiB, instructions: 200}}
  parse: {workload: {kind: zipf, size: 2MiB, instructions: 120}}
  idle-scan: {workload: {kind: sequential, size: 64MiB, instructions: 1000}}
