"""The runs of a study share what is made from a trace."""

import threading
from functools import partial
from itertools import count

import numpy as np
import pytest

from waylab.scenarios import load, run
from waylab.traces import sharing
from waylab.traces.sharing import shared


@pytest.fixture
def numbers():
    def make():
        for number in range(10):
            make.made += 1
            yield number

    make.made = 0
    return make


def test_readers_at_different_places_make_each_item_once(numbers):
    with sharing.sharing():
        ahead, behind = (shared("key", numbers, lambda _: 1) for _ in range(2))
        assert [next(ahead) for _ in range(4)] == [0, 1, 2, 3]
        assert (list(behind), list(ahead)) == (list(range(10)), list(range(4, 10)))
    assert numbers.made == 10
    assert list(shared("key", numbers, lambda _: 1)) == list(range(10))
    assert numbers.made == 20


def test_past_the_limit_every_reader_still_gets_every_item(numbers, monkeypatch):
    monkeypatch.setattr(sharing, "MOST_BYTES", 3)
    with sharing.sharing():
        readers = [shared(key, numbers, lambda _: 1) for key in "aab"]
        assert list(zip(*readers, strict=True)) == [(number,) * 3 for number in range(10)]
        assert list(shared("a", numbers, lambda _: 1)) == list(range(10))


def test_a_failure_reaches_every_reader():
    def fails():
        yield 1
        raise ValueError("cut short")

    with sharing.sharing():
        for _ in range(2):
            with pytest.raises(ValueError, match="cut short"):
                list(shared("key", fails, lambda _: 1))


def test_runs_that_share_a_trace_give_what_each_gives_alone(tmp_path):
    file = tmp_path / "a.npy"

    def scenario(tenant=(), workload=(), **keys):
        tenant = {
            "workload": {"kind": "trace", "file": str(file), **dict(workload)},
            **dict(tenant),
        }
        return {"platform": "xeon-d-1540", "tenants": {"app": tenant}} | keys

    def results():
        return [run(each)["tenants"] for each in variants]

    variants = [
        scenario(),
        scenario(seed=2),
        scenario(one_set_in=4),
        scenario(platform="xeon-gold-6140"),
        scenario({"ways": 2}),
        scenario({"pages": "2M"}),
        scenario({"cores": 2}),
        scenario(workload={"repeat": 2}),
        scenario(workload={"extra_instructions": 9}),
    ]
    with sharing.sharing():
        np.save(file, np.arange(1000, dtype=np.uint64) * 64)
        run(variants[0])
        np.save(file, np.random.default_rng(1).integers(2**25, size=200_000, dtype=np.uint64))
        together = results()
    assert together == results()


def test_few_partly_read_sources_stay_open():
    still_open = set()

    def endless(key):
        still_open.add(key)
        try:
            yield from count()
        finally:
            still_open.remove(key)

    with sharing.sharing():
        for key in range(50):
            next(shared(key, partial(endless, key), lambda _: 1))
        assert 0 < len(still_open) < 10
    assert not still_open


def test_dropping_a_half_read_trace_waits_for_no_thread(monkeypatch):
    """The garbage collector may drop it while the lock that a join needs is held."""
    joined = []
    monkeypatch.setattr(threading.Thread, "join", lambda thread: joined.append(thread))
    tenants = {"app": {"workload": {"kind": "program", "name": "xz"}}}
    (plan,) = load({"platform": "xeon-d-1540", "duration": "1s", "tenants": tenants}).timeline.plans
    chunks = plan.workload._read_ahead()
    assert next(chunks).entries
    chunks.close()
    assert not joined
