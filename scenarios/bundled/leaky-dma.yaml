# After Yuan et al., ISCA 2021: two 40 Gb/s ports at line rate, through a virtual switch.
# The paper doubles the packet size from 64 B up; set both tenants' `packet` to see the others.
# It leaves out the rest, so these are the defaults of Open vSwitch and of the XL710's driver: one
# queue a port, and sent buffers wait in a transmit ring of 1,024 and then in a cache of 512.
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
    workload:
      {kind: forwarder, via: switch, rate: 40Gbps, packet: 1500B, ring: 1024, queues: 1, spare: 1536}
  echo-b: *echo
