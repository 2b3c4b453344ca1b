# After Han, Yu and Baek: the key-value cache of sdcp-diurnal at a constant load. Their batch jobs
# are real programs; this stand-in for a streaming one is a triad: two reads for each write.
description: SDCP's bandwidth rule holds a streaming job to a few cores.
platform: xeon-e5-4660-v4
duration: 90s
warmup: 60s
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
    workload: {kind: sequential, size: 1GiB, writes: 33%}
