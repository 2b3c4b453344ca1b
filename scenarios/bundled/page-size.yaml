# After Eberhardt, UPC 2026. Each buffer is as large as its three ways, so it fits only if its
# frames cover the sets evenly.
description: The same 6 MiB in three ways misses on small pages and fits on 1 GiB pages.
platform: xeon-silver-4314
duration: 1s
warmup: 200ms
tenants:
  4K:
    ways: 3
    pages: 4K
    workload: &buffer {kind: random, size: 6MiB, writes: 1}
  thp:
    ways: 3
    pages: thp
    workload: *buffer
  1G:
    ways: 3
    pages: 1G
    workload: *buffer
