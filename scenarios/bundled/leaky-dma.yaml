# After Yuan et al., ISCA 2021: two 40 Gb/s ports at line rate, through a virtual switch.
# The paper doubles the packet size from 64 B up; set both tenants' `packet` to see the others.
# Open vSwitch gives each port one queue by default.
description: Packet buffers outgrow DDIO's two ways and spill to memory.
platform: xeon-gold-6140
duration: 12s
warmup: 7s
ddio: {ways: 2}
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
    workload: {kind: forwarder, via: switch, rate: 40Gbps, packet: 1500B, ring: 1024, queues: 1}
  echo-b: *echo
