format: 1
description: ''
platform:
  format: 1
  name: xeon-gold-6140
  sockets: 1
  cores: 18
  threads: 2
  clock: 2.3GHz
  l2:
    size: 1MiB
    ways: 16
    latency: 14.0
  llc:
    slices: 2
    sets: 2048
    ways: 11
    inclusive: false
    replacement: srrip
    latency: 70.0
    peer_latency: 110.0
  classes: 16
  classes_with_mba: 8
  ddio:
    mask: '0x600'
    bimodal: true
    consumed_mask: '0x003'
    kept: 0.16
  nic:
    queue_rate: 15.1GB/s
    packet: 29ns
  memory:
    loaded_latency:
    - - 0GB/s
      - 90ns
    - - 25GB/s
      - 101ns
    - - 55GB/s
      - 116ns
    - - 82GB/s
      - 129ns
    - - 105GB/s
      - 166ns
    other_socket_latency: 140ns
    mba_delay: 30ns
  core:
    cycles_per_instruction: 0.5
    hidden_cycles: 62.0
    reads_in_flight: 12.0
    prefetches_in_flight: 15.9
    pause_every: 1ms
    pause: 9280ns
  basis:
    measured:
    - cores
    - clock
    - l2.size
    - l2.ways
    - llc.slices
    - llc.sets
    - llc.ways
    - llc.inclusive
    - classes
    - classes_with_mba
    - l2.latency
    - ddio.mask
    - memory.loaded_latency
    inferred:
    - llc.latency
    - ddio.consumed_mask
    - core.reads_in_flight
    fitted:
    - ddio.bimodal
    - ddio.kept
    - nic.queue_rate
    - nic.packet
    - core.prefetches_in_flight
    - core.pause
    assumed:
    - llc.replacement
    - llc.peer_latency
    - core.hidden_cycles
seed: 1
duration: 2ms
warmup: 1ms
sample: 1ms
skip: true
one_set_in: 16
counters:
  noise: 0.0
  dropped: 0.0
  single_slice: false
host:
  confine_system: false
  untried_ddio: false
sanitizer:
  pages: 2M
  flushes: 2500
  accept_unverified: false
what_if: []
ddio: {}
tenants:
  scan:
    cpus:
    - 1
    pages: 4K
    secure: false
    target_percentile: 99.0
    start: 0s
    workload:
      kind: sequential
      parallel: 1.0
      stalls: 0.0
      size: 16MiB
      writes: 0.0
      instructions: 8.0
events: []
alternatives: []
policy:
  name: shared
  interval: 1s
