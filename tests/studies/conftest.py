from functools import partial

import pytest

from waylab.studies import executors, mixing, optimizing, sweeping

SMALL = """
platform:
  preset: xeon-gold-6140
  l2: {size: 32KiB, ways: 8}
  llc: {slices: 2, sets: 256, ways: 6}
  ddio: {mask: 0x30}
duration: 2ms
warmup: 1ms
sample: 500us
tenants:
  fits: {workload: {kind: random, size: 128KiB}}
  stream: {workload: {kind: sequential, size: 16MiB}}
"""


@pytest.fixture
def small(write):
    """A scenario that runs in a few hundredths of a second: six ways of 32 KiB."""
    return write("small.yaml", SMALL)


@pytest.fixture
def in_threads(monkeypatch):
    """Spares the second that it takes to start each worker process."""
    for study in mixing, optimizing, sweeping:
        threads = partial(executors.choose_workers, prefer_threads=True)
        monkeypatch.setattr(study, "choose_workers", threads)
