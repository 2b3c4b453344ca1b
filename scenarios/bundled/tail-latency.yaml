# After Kim, Boucher, Lim, Andersen and Kaminsky: a single-threaded key-value store beside fifteen
# threads of neural-network training, which sweep their weights. The poster names no CPU.
description: A key-value store's 99.9th percentile beside a job that sweeps the cache.
platform: xeon-e5-4660-v4
duration: 60s
warmup: 45s
policy: tail-cat
tenants:
  service:
    pages: 2M
    target_latency: 6us
    target_percentile: 99.9
    workload: {kind: service, rate: 1M, work: 400, size: 2MiB, value: 256B, exponent: 0}
  training:
    cores: 15
    workload: {kind: sequential, size: 256MiB, writes: 25%, instructions: 32}
