# After Eberhardt, UPC 2026. Try: waylab probe probe-random
description: A priority job over ways and bandwidth; its IPCE leaps once its 6 MiB fit.
platform: xeon-silver-4314
duration: 29s
policy: probe-allocation
tenants:
  random:
    priority: critical
    target_ipce: 90%
    pages: 1G
    workload: {kind: random, size: 6MiB, writes: 1}
