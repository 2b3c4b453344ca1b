platform: {preset: xeon-gold-6140, llc: {slices: 2}}
duration: 2ms
warmup: 1ms
sample: 1ms
tenants:
  table: {ways: 8, workload: {kind: random, size: 2MiB}}
  scan: {ways: 3, workload: {kind: sequential, size: 16MiB}}
