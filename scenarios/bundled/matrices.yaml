# After Eberhardt, UPC 2026. Try: waylab sweep matrices --vary tenants.matrices.bandwidth=10%,100%
description: Three swept matrices are bound by bandwidth until they fit.
platform: xeon-silver-4314
duration: 200ms
warmup: 100ms
tenants:
  matrices:
    ways: 3
    bandwidth: 10%
    workload: {kind: matrices, side: 96}
