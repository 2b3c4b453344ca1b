# After Eberhardt, UPC 2026. Try: waylab probe probe-tree
# Its larger tree never fits: --set tenants.tree.workload.nodes=1048576
description: Tree search over ways and bandwidth; once the tree fits, bandwidth no longer matters.
platform: xeon-silver-4314
duration: 29s
policy: probe-allocation
tenants:
  tree:
    workload: {kind: tree, nodes: 131072}
