# Stand-ins for the programs of Eberhardt's thesis (UPC 2026), built from what each does with its
# memory. None is fitted to a measurement, and the sensitivities are model-labelled.
description: Tree search, matrices, streams, compression, compilation, video, a database, arithmetic.
jobs:
  tree-small:
    sensitivity: high
    workload: {kind: tree, nodes: 131072}
  tree-large:
    workload: {kind: tree, nodes: 1048576}
  matrices-96:
    sensitivity: high
    workload: {kind: matrices, side: 96}
  matrices-128:
    workload: {kind: matrices, side: 128}
  stream:
    workload:
      kind: mix
      parts:
        - workload: {kind: sequential, size: 32MiB, instructions: 16}
        - workload: {kind: sequential, size: 32MiB, instructions: 16}
        - workload: {kind: sequential, size: 32MiB, instructions: 16, writes: 1}

  # A match finder's tables take about ten times its dictionary.
  compress-256k:
    sensitivity: low
    workload:
      kind: mix
      stalls: 0.25
      parts:
        - workload: {kind: zipf, size: 3MiB, exponent: 0.7, writes: 0.3, instructions: 100}
        - &input {share: 10%, workload: {kind: sequential, size: 32MiB, instructions: 1000}}
  compress-1m:
    workload:
      kind: mix
      stalls: 0.25
      parts:
        - workload: {kind: zipf, size: 10MiB, exponent: 0.7, writes: 0.3, instructions: 100}
        - *input
  compress-8m:
    workload: &compress
      kind: mix
      stalls: 0.25
      parts:
        - workload: {kind: zipf, size: 80MiB, exponent: 0.7, writes: 0.3, instructions: 100}
        - *input
  compress-threads:
    kind: multi-thread
    cores: 2-4
    workload: {<<: *compress, copies: true}

  video:
    kind: multi-thread
    cores: 2-4
    workload:
      kind: mix
      copies: true # each thread has frames of its own
      stalls: 0.1
      parts:
        - {share: 70%, workload: {kind: random, size: 512KiB, instructions: 200}}
        - {share: 30%, workload: {kind: sequential, size: 12MiB, writes: 0.3, instructions: 100}}

  # Parsing, optimizing and linking.
  compile:
    kind: multi-programmed
    cores: 2-4
    workload:
      kind: phases
      copies: true
      phases:
        - length: 30s
          workload: {kind: zipf, size: 4MiB, writes: 0.3, instructions: 60, stalls: 0.3}
        - length: 40s
          workload: {kind: zipf, size: 24MiB, writes: 0.3, instructions: 60, stalls: 0.3}
        - length: 20s
          workload: {kind: sequential, size: 24MiB, writes: 0.5, instructions: 200, stalls: 0.2}
  trees:
    kind: multi-programmed
    sensitivity: high
    cores: 2-4
    workload: {kind: tree, nodes: 131072, copies: true}
  matrices-threads:
    kind: multi-thread
    sensitivity: high
    cores: 2-4
    # Each thread has matrices of its own. Shared ones would need every set for the whole hour.
    workload: {kind: matrices, side: 96, copies: true}

  # An index, the rows that it finds, and the interpreter's own work.
  database:
    workload:
      kind: mix
      stalls: 0.2
      parts:
        - {share: 10%, workload: {kind: tree, nodes: 131072, instructions: 40}}
        - {share: 30%, workload: {kind: zipf, size: 64MiB, writes: 0.1, instructions: 100}}
        - {share: 60%, workload: {kind: random, size: 256KiB, instructions: 100}}
  arithmetic:
    sensitivity: low
    workload: {kind: random, size: 16KiB, stalls: 0.05}
  backup:
    kind: io-bound
    sensitivity: low
    workload: {kind: storage, rate: 500MB/s}
