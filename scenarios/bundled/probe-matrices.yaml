# After Eberhardt, UPC 2026. Try: waylab probe probe-matrices
# Its larger matrices never fit: --set tenants.matrices.workload.side=128
description: Three 3-D matrices over ways and bandwidth; bandwidth-bound until they fit.
platform: xeon-silver-4314
duration: 29s
policy: probe-allocation
tenants:
  matrices:
    workload: {kind: matrices, side: 96}
