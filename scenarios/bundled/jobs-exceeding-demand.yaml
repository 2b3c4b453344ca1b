# After Eberhardt, UPC 2026. Jobs of two to four cores have the share that gives its mean of
# 1.5 cores a job. They ask for more cores than there are, so the machine is full and a queue grows.
description: An hour of jobs, of which half want a partition; the ways run out.
platform: {preset: xeon-silver-4314, sockets: 2}
duration: 1h
policy: dynamic-priority
jobs:
  pools: [batch, priority]
  every: {mean: 5s, deviation: 2s}
  length: {mean: 140s, deviation: 30s, least: 30s}
  priority: 50%
  kinds: {single-thread: 50%, multi-thread: 25%, multi-programmed: 25%}
  sensitivities: {high: 25%, medium: 75%}
