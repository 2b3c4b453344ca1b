"""Misses and IPC against ways, for one workload alone on a platform."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..models import Duration, InputError
from ..models.counters import ratio
from ..runs.summary import measured
from ..runs.summary_types import TenantSummary, named
from ..scenarios.scenario import Scenario, from_document
from ..scenarios.schema.document import Document, read_value
from ..traces.files.conversion import save
from ..traces.workloads.trace import Trace
from .execution.quick_runs import run_all

Point = dict[str, Any]

# A buffer's ends keep small pages under `thp`, and its curve is closer to theirs.
_PAGE_BYTES = {"4K": 2**12, "thp": 2**12, "2M": 2**21, "1G": 2**30}
_COUNTS = "instructions", "cycles", "llc_references", "llc_misses"
_NAME = "curve"


def workload_of(written: str, form: str | None) -> dict[str, Any]:
    """`written` is a trace file, or a workload's keys in YAML."""
    if Path(written).exists() or ":" not in written:
        return {"kind": "trace", "file": str(Path(written).absolute()), "format": form}
    keys = read_value(written if written.lstrip()[0] == "{" else f"{{{written}}}", "the workload")
    if not isinstance(keys, dict):
        raise InputError(f"{written}: expected a file, or keys such as {{kind: zipf, size: 32MiB}}")
    if isinstance(file := keys.get("file"), str):
        keys["file"] = str(Path(file).expanduser().absolute())
    return keys


class CurveSetup:
    """Scenarios of one tenant, which differ in a few keys."""

    def __init__(self, platform: str, tenant: Mapping[str, Any], seed: int = 1) -> None:
        """`tenant` has the keys of a scenario's tenant, with absolute paths."""
        self._keys = {"platform": platform, "seed": seed, f"tenants.{_NAME}": dict(tenant)}
        timeline = self.scenario({"duration": "1s"}).timeline
        self.platform, self.limits = timeline.platform, timeline.limits
        self.files = timeline.files
        plan = next(iter(timeline.plans))
        self.workload, self.page_bytes = plan.workload, _PAGE_BYTES[plan.pages]

    def scenario(self, keys: dict[str, Any]) -> Scenario:
        try:
            return from_document(Document("", Path(), {"tenants": {}}), _NAME, self._keys | keys)
        except InputError as error:  # the user wrote no such file, and no such keys
            problem = str(error).removeprefix(" (--set)").removeprefix(": ")
            raise InputError(problem.removeprefix(f"tenants.{_NAME}.")) from None


def curve(
    bench: CurveSetup,
    ways: Sequence[int],
    duration: Duration,
    *,
    cold: bool = False,
    exact: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> list[Point]:
    """A trace gives its second pass, and other workloads the second half of `duration`.

    With `cold` it is the first pass, or all of `duration`.
    """
    runs: list[dict[str, Any]]
    with TemporaryDirectory() as folder:
        if isinstance(bench.workload, Trace):
            native = _converted(bench.workload, Path(folder, "trace.wlt"))
            runs = [{f"tenants.{_NAME}.workload": native | {"repeat": 1}}]
            runs += [] if cold else [{f"tenants.{_NAME}.workload": native | {"repeat": 2}}]
        else:
            warmup = Duration.from_ns(0 if cold else duration // 2)
            runs = [{"duration": str(duration), "warmup": str(warmup)}]
        scenarios = [
            bench.scenario({**keys, f"tenants.{_NAME}.ways": count})
            for count in ways
            for keys in runs
        ]
        tenants = [summary["tenants"][_NAME] for summary in run_all(scenarios, exact, progress)]
    return [
        _point(count, bench, *tenants[index * len(runs) :][: len(runs)][::-1])
        for index, count in enumerate(ways)
    ]


def _converted(trace: Trace, file: Path) -> dict[str, Any]:
    """Its keys for a native copy, so that the many runs need not each decode it."""
    keys = trace.model_dump(mode="json", exclude_none=True) | {"at_end": "stop"}
    with trace.open() as reading:
        if reading.format == "waylab":
            return keys
        with file.open("wb") as stream:
            save(reading, stream, small=False)
    return keys | {"file": str(file), "format": "waylab"}


def _point(
    ways: int, bench: CurveSetup, last: TenantSummary, earlier: TenantSummary | None = None
) -> Point:
    counts = {
        name: max(named(last, name) - (named(earlier, name) if earlier else 0), 0)
        for name in _COUNTS
    }
    return {
        "ways": ways,
        "way_bytes": bench.limits.way_bytes,
        "mpki": measured(ratio(1000 * counts["llc_misses"], counts["instructions"])),
        "rpki": measured(ratio(1000 * counts["llc_references"], counts["instructions"])),
        "llc_miss_ratio": measured(ratio(counts["llc_misses"], counts["llc_references"])),
        "ipc": measured(ratio(counts["instructions"], counts["cycles"])),
        "llc_occupancy_bytes": last["llc_occupancy_bytes"],
        "page_bytes": bench.page_bytes,
    }
