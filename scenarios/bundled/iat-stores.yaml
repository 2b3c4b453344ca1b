# As iat-applications, with the paper's other network side: two key-value stores of a million 1 KiB
# records behind a switch. The application stands in for its RocksDB: 10,000 records of 1 KiB.
# The paper gives no request rate; this one is an ordinary load for two cores.
description: Two key-value stores behind a switch slow an application that shares DDIO's ways.
platform: xeon-gold-6140
duration: 8s
warmup: 4s
policy: {name: iat, resize_tenants: false}
tenants:
  switch:
    cores: 2
    group: network
    mask: 0x007
    workload: {kind: switch}
  store-a: &store
    cores: 2
    priority: critical
    group: network
    pages: 1G
    workload:
      kind: forwarder
      via: switch
      rate: 10Gbps
      packet: 1100B
      touch: all
      flows: 1e6
      functions: [{entry: 1KiB, work: 1500}]
  store-b: *store
  small-reader:
    mask: 0x018
    workload: {kind: random, size: 1MiB}
  large-reader:
    mask: 0x060
    workload: {kind: random, size: 10MiB}
  application:
    priority: critical
    mask: 0x600
    workload: {kind: zipf, size: 10000KiB, exponent: 0.99}
