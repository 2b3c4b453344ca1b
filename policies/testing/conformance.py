"""What every policy has to survive."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from random import Random
from typing import Any, get_args

from ...models import DdioCounters, Decision, SocketCounters, TenantCounters, WayMask
from ...models.counters import Counts
from ...models.tenant import Priority
from ...models.validator import IllegalAllocation
from ..policy import Policy
from .bench import Bench
from .synthetic import counter_names

Draw = Callable[[Random], float | None]
Disturb = Callable[[Bench, Random], object]


def _ordinary(chance: Random) -> float:
    return 10 ** chance.uniform(5, 9.5)


def _odd(chance: Random) -> float | None:
    return chance.choice((None, 0, 1, 2.0**64, _ordinary(chance)))


def _declaration(chance: Random, ways: int, sockets: int) -> dict[str, Any]:
    width = chance.randint(1, max(ways // 3, 1))
    return {
        "socket": chance.randrange(sockets),
        "mask": chance.choice((None, *[WayMask.span(chance.randint(0, ways - width), width)] * 3)),
        "group": chance.choice((None, None, None, "team")),
        "priority": chance.choice(get_args(Priority)),
        "does_io": chance.random() < 0.4,
    }


def _arrive(bench: Bench, chance: Random, name: str) -> None:
    declaration = _declaration(chance, bench.limits.ways, bench.limits.sockets)
    if name in bench.allocation.cpus:
        declaration["socket"] = bench.allocation.socket_of(name)
    with suppress(IllegalAllocation):  # no class is left for it, which is no policy's fault
        bench.arrive(name, **declaration)


def _churn(bench: Bench, chance: Random) -> None:
    name = f"tenant-{chance.randrange(6)}"
    if name in bench.allocation.cpus and chance.random() < 0.6:
        bench.leave(name)
    else:
        _arrive(bench, chance, name)


def _crowd(bench: Bench, chance: Random) -> None:
    _arrive(bench, chance, f"tenant-{len(bench.allocation.cpus)}")


def _empty(bench: Bench, chance: Random) -> None:
    for name in list(bench.allocation.cpus)[:1]:
        bench.leave(name)


def _move_ddio(bench: Bench, chance: Random) -> None:
    ways = chance.randint(bench.limits.least_ddio_ways, bench.limits.ways)
    bench.allocation = bench.allocation.with_ddio(ways)


def _nothing(bench: Bench, chance: Random) -> None:
    pass


_SITUATIONS: dict[str, tuple[Draw, Disturb]] = {
    "counters that vary": (_ordinary, _nothing),
    "every counter missing": (lambda chance: None, _nothing),
    "every counter at zero": (lambda chance: 0, _nothing),
    "counters that are missing, zero, huge or contradictory": (_odd, _nothing),
    "tenants that come, go and are declared anew": (_ordinary, _churn),
    "more tenants than ways": (_ordinary, _crowd),
    "every tenant leaving": (_ordinary, _empty),
    "DDIO's mask changed from outside": (_ordinary, _move_ddio),
}

_FIRST_TENANTS: list[dict[str, Any]] = [
    {"mask": 0b11, "priority": "critical", "does_io": True},
    {"mask": 0b100, "priority": "best-effort"},
    {"priority": "best-effort"},
]


def check_conformance(
    build: Callable[[], Policy],
    *,
    ways: Iterable[int] = (11,),
    sockets: int = 1,
    steps: int = 20,
    seed: int = 0,
) -> None:
    """Fails an assertion if the policy raises, answers illegally, or does not repeat itself.

    `build` is a policy's class, or any function that makes a fresh policy. Each situation is
    played for `steps` intervals on a machine with each number of `ways`, 3 or more.
    """
    for llc_ways in ways:
        for situation, (draw, disturb) in _SITUATIONS.items():
            where = f"with {situation} ({llc_ways} ways, seed {seed})"
            try:
                first, second = (
                    _play(build(), llc_ways, sockets, steps, Random(seed), draw, disturb)
                    for _ in range(2)
                )
            except Exception as error:
                raise AssertionError(f"{where}: {type(error).__name__}: {error}") from error
            if first != second:
                raise AssertionError(f"{where}: two fresh policies saw the same and decided apart")


def _play(
    policy: Policy,
    ways: int,
    sockets: int,
    steps: int,
    chance: Random,
    draw: Draw,
    disturb: Disturb,
) -> list[Decision]:
    def rates(kind: type[Counts], *more: str) -> dict[str, float | None]:
        return {name: draw(chance) for name in (*counter_names(kind), *more)}

    tenants = {
        f"tenant-{index}": declaration | {"socket": index // len(_FIRST_TENANTS)}
        for index, declaration in enumerate(_FIRST_TENANTS * sockets)
    }
    bench = Bench(policy, tenants, ways=ways, sockets=sockets)
    for step in range(steps):
        bench.step(
            {name: rates(TenantCounters, "latency") for name in bench.allocation.cpus},
            ddio=rates(DdioCounters),
            memory=rates(SocketCounters),
            socket=step % sockets,
        )
        disturb(bench, chance)
    return bench.decisions
