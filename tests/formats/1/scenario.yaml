format: 1
platform: {preset: xeon-gold-6140, llc: {slices: 4}}
duration: 6ms
warmup: 2ms
sample: 2ms
policy: {name: equal, interval: 2ms}
tenants:
  app: {workload: {kind: trace, file: app.wlt}}
  router: {priority: critical, workload: {kind: forwarder, rate: 10Gbps, ring: 256}}
events:
  - {at: 4ms, set: {ddio.ways: 3}}
