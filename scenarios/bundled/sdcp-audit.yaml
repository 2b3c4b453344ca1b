# SDCP's periods are cut to milliseconds, so that --exact, which counts every line, takes seconds.
# Set sanitizer.pages, platform or tenants.service.workload.packet to try what its authors did not.
description: A secure service lends ways and cores, and the audit counts what it leaves in them.
platform: xeon-e5-4660-v4
duration: 100ms
policy: {name: sdcp, interval: 10ms, long_interval: 30ms}
tenants:
  service:
    secure: true
    target_latency: 1ms
    workload: {kind: service, rate: 4M, load: 10%, lookups: 8, size: 256MiB, value: 512B, exponent: 0}
  batch:
    workload: {kind: random, size: 16KiB}
