# After Eberhardt, UPC 2026. Both masks hold six ways, and share ways 4 and 5.
description: Of two equal tenants whose masks overlap, the lower one misses more.
platform: xeon-silver-4314
duration: 1s
warmup: 200ms
tenants:
  lower:
    mask: 0x03f
    pages: thp
    workload: &buffer {kind: random, size: 10MiB, writes: 1}
  upper:
    mask: 0x3f0
    pages: thp
    workload: *buffer
