# After Eberhardt, UPC 2026. Try: waylab probe probe-database, and then with --ways 6 --bandwidth 50
# The database is the batch pool's stand-in. The thesis's bursts last 1 to 5 s; what they run is
# assumed. The last two neighbours share a core, which leaves one for the stressor.
description: A database's sensitivities, which fifteen bursty neighbours drown unless it is isolated.
platform: xeon-silver-4314
duration: 65s
policy: probe-sensitivity
tenants:
  database:
    priority: critical
    pages: 1G
    workload:
      kind: mix
      stalls: 0.2
      parts:
        - {share: 10%, workload: {kind: tree, nodes: 131072, instructions: 40}}
        - {share: 30%, workload: {kind: zipf, size: 64MiB, writes: 0.1, instructions: 100}}
        - {share: 60%, workload: {kind: random, size: 256KiB, instructions: 100}}
  burst-1: &burst
    workload:
      kind: phases
      phases:
        - length: &lengths [1s, 2s, 3s, 4s, 5s]
          workload: {kind: random, size: 24MiB, writes: 1}
        - length: *lengths
  burst-2: *burst
  burst-3: *burst
  burst-4: *burst
  burst-5: *burst
  burst-6: *burst
  burst-7: *burst
  burst-8: *burst
  burst-9: *burst
  burst-10: *burst
  burst-11: *burst
  burst-12: *burst
  burst-13: *burst
  burst-14: {<<: *burst, cpus: 15}
  burst-15: {<<: *burst, cpus: 31}
