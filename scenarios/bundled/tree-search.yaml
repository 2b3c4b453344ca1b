# After Eberhardt, UPC 2026. Try: waylab sweep tree-search --vary tenants.tree.ways=1..12
description: A search tree stops missing once it fits, and then bandwidth no longer matters.
platform: xeon-silver-4314
duration: 1s
warmup: 400ms
tenants:
  tree:
    ways: 3
    bandwidth: 10%
    workload: {kind: tree, nodes: 131072, node: 50B}
