# After Han, Yu and Baek: a key-value cache, through a day played in six minutes, beside a
# compute-bound job. The paper gives the cache's peak and target; its work per request is chosen so
# that the peak keeps nine tenths of the socket busy.
description: A service's load rises and falls, and a secure batch job borrows what it leaves.
platform: xeon-e5-4660-v4
duration: 6min
policy: sdcp
tenants:
  service:
    cores: 8
    secure: true
    target_latency: 1ms
    target_percentile: 95
    workload:
      {kind: service, rate: 450k, load: diurnal, work: 66000, variation: 50%, lookups: 16, size: 1GiB, value: 256B}
  batch:
    cores: 8
    secure: true
    workload: {kind: random, size: 16KiB}
