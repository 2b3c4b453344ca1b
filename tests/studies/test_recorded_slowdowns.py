"""A recording's rate and slowdown, where its parts or its threads are unlike."""

import numpy as np
import pytest

from waylab.scenarios import load, run
from waylab.studies import compare, optimize

pytestmark = pytest.mark.usefixtures("in_threads")

SCAN = {"workload": {"kind": "sequential", "size": "8MiB"}}


def random_lines(count, size_bytes, start=0):
    return start + 64 * np.random.default_rng(1).integers(size_bytes // 64, size=count)


def test_a_slowed_recording_is_judged_over_the_same_work_as_alone(small, tmp_path):
    """Alone it is in its slow part by the end of the warm-up, and confined it is not."""
    parts = random_lines(150_000, 2**17), random_lines(300_000, 2**26, 2**30)
    np.save(tmp_path / "two.npy", np.concatenate(parts).astype(np.uint64))
    app = {"ways": 1, "workload": {"kind": "trace", "file": str(tmp_path / "two.npy")}}

    def scenario(**keys):
        return load(small, {"tenants": {"app": app}, "sample": None, **keys})

    [alone] = run(scenario(duration=None, warmup="0s", sample="20us"), "shared")["progress"]["app"]
    fast_seconds = np.interp(150_000, *np.array(alone).T[::-1])
    times = {"warmup": f"{fast_seconds * 1e6:.0f}us", "duration": f"{fast_seconds * 1.5e6:.0f}us"}
    (confined,) = compare(scenario(**times), ["static"], seeds=1).values()
    np.save(tmp_path / "two.npy", parts[0].astype(np.uint64))
    (first_part,) = compare(scenario(**times), ["static"], seeds=1).values()
    found, expected = (each["tenants"]["app"]["slowdown"] for each in (confined, first_part))
    assert found == pytest.approx(expected, rel=0.05) and found > 1.5


@pytest.fixture
def unequal_threads(tmp_path):
    """The first misses, and the second has a tenth as much to do."""
    rows = [f"{each},0" for each in random_lines(20_000, 2**17)]
    rows += [f"{each},1" for each in random_lines(2_000, 2**12, 2**30)]
    (file := tmp_path / "threads.csv").write_text("address_dec,thread\n" + "\n".join(rows))
    return {"kind": "trace", "file": str(file)}


@pytest.mark.parametrize("duration", ["4ms", None])
def test_idle_cores_do_not_raise_a_recordings_rate(small, unequal_threads, duration):
    def summary(cores):
        app = {"cores": cores, "workload": unequal_threads}
        return run(load(small, {"tenants": {"app": app}, "duration": duration, "warmup": "0s"}))

    two, four = map(summary, (2, 4))
    rates = [each["tenants"]["app"]["operations_per_second"] for each in (two, four)]
    assert rates[1] == pytest.approx(rates[0], rel=0.01)
    last_step_seconds = 10e-6
    active_seconds = four["tenants"]["app"]["active_seconds"]
    assert active_seconds == pytest.approx(four["measured_seconds"], abs=last_step_seconds)


def test_a_recording_is_slowed_as_its_longest_thread_is(small, unequal_threads):
    app = {"cores": 3, "ways": 1, "workload": unequal_threads}
    scenario = load(small, {"tenants": {"app": app}, "duration": "20ms", "warmup": "4ms"})
    free, confined = (run(scenario, each)["tenants"]["app"] for each in ("shared", "static"))
    (judged,) = compare(scenario, ["static"], seeds=1).values()
    expected = free["accesses"] / confined["accesses"]
    assert judged["tenants"]["app"]["slowdown"] == pytest.approx(expected, rel=0.05)


@pytest.fixture
def throttled(tmp_path):
    """Fast, then slow, then fast again."""
    parts = [random_lines(100_000, 2**12), random_lines(30_000, 2**26, 2**30)]
    np.save(file := tmp_path / "phased.npy", np.concatenate([*parts, parts[0]]).astype(np.uint64))
    return {"bandwidth": "10%", "workload": {"kind": "trace", "file": str(file), "parallel": 8}}


def slowdown_of_app(small, app, policy="static", **keys):
    scenario = load(small, {"tenants": {"app": app}, "sample": None, "warmup": "0s", **keys})
    return compare(scenario, [policy], seeds=1)[policy]["tenants"]["app"]["slowdown"]


def test_an_event_that_starts_a_recording_again_keeps_it_judged_by_work(small, throttled):
    events = [{"at": "1us", "set": {"tenants.app.workload.parallel": 8.01}}]
    plain = slowdown_of_app(small, throttled, duration="600us")
    restarted = slowdown_of_app(small, throttled, duration="600us", events=events)
    assert restarted == pytest.approx(plain, rel=0.05)


@pytest.mark.parametrize("policy", ["static", "shared"])
def test_idle_time_after_a_recordings_end_does_not_change_its_slowdown(small, throttled, policy):
    throttled["workload"]["at_end"] = "stop"
    short, long = (
        slowdown_of_app(small, throttled, policy, duration=each, warmup="200us", sample=sample)
        for each, sample in (("5ms", None), ("1s", "1ms"))
    )
    assert long == pytest.approx(short, rel=0.02)


def test_speeding_a_recording_up_is_no_harm_in_any_period(small, throttled):
    late = {"start": "150us", "workload": {"kind": "random", "size": "4KiB"}}
    tenants = {"app": throttled | {"priority": "critical"}, "late": late}
    scenario = load(small, {"tenants": tenants, "duration": "300us", "warmup": "0s"})
    result = optimize(scenario, search=["bandwidth"], runs=8, trials=2)
    assert result["periods"] == 2 and result["change"]
