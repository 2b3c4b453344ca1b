# After Han, Yu and Baek: the key-value cache of sdcp-diurnal at a constant load. Their batch jobs
# are real programs; this stand-in for a compute-bound one stays in L1.
description: A key-value cache at half load lends cores to a compute-bound job.
platform: xeon-e5-4660-v4
duration: 3min
warmup: 150s
policy: sdcp
tenants:
  service:
    cores: 8
    secure: true
    target_latency: 1ms
    target_percentile: 95
    workload:
      {kind: service, rate: 450k, load: 50%, work: 66000, variation: 50%, lookups: 16, size: 1GiB, value: 256B}
  batch:
    cores: 8
    secure: true
    workload: {kind: random, size: 16KiB}
