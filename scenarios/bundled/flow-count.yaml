# After Yuan et al., ISCA 2021: the leaky-DMA set-up at 64 B, with ever more flows on each port.
description: A virtual switch's flow tables outgrow its two ways.
platform: xeon-gold-6140
duration: 24s
warmup: 2s
tenants:
  switch:
    cores: 2
    ways: 2
    workload: {kind: switch}
  echo-a: &echo
    cores: 2
    priority: critical
    ways: 1
    pages: 1G
    workload:
      {kind: forwarder, via: switch, rate: 40Gbps, packet: 64B, flows: 100, queues: 1}
  echo-b: *echo
events:
  - {at: 3s, set: {tenants.echo-a.workload.flows: 1000, tenants.echo-b.workload.flows: 1000}}
  - {at: 6s, set: {tenants.echo-a.workload.flows: 10000, tenants.echo-b.workload.flows: 10000}}
  - {at: 15s, set: {tenants.echo-a.workload.flows: 100000, tenants.echo-b.workload.flows: 100000}}
