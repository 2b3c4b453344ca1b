# After Han, Yu and Baek: a search service at a constant load. The paper gives its peak and target;
# its work per query is chosen so that the peak keeps four fifths of the socket busy.
description: A search service, whose queries take a tenth of a second, lends cores and ways.
platform: xeon-e5-4660-v4
duration: 3min
warmup: 150s
policy: sdcp
tenants:
  service:
    cores: 8
    secure: true
    target_latency: 200ms
    target_percentile: 99
    workload:
      {kind: service, rate: 150, load: 50%, work: 180000000, variation: 10%, lookups: 20000, size: 4GiB, value: 1KiB}
  batch:
    cores: 8
    secure: true
    workload: {kind: random, size: 24MiB}
