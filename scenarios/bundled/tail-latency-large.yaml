# After Kim, Boucher, Lim, Andersen and Kaminsky: a single-threaded key-value store beside fifteen
# threads of neural-network training, which sweep their weights. The poster names no CPU.
description: The store of tail-latency with 1 GiB of values, of which only the popular ones fit.
platform: xeon-e5-4660-v4
duration: 60s
warmup: 45s
policy: tail-cat
tenants:
  service:
    pages: 2M
    target_latency: 7us
    target_percentile: 99.9
    workload: {kind: service, rate: 1M, work: 400, size: 1GiB, value: 256B}
  training:
    cores: 15
    workload: {kind: sequential, size: 256MiB, writes: 25%, instructions: 32}
