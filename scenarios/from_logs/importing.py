"""Reading other tools' counter logs into a run folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median_low
from typing import Any, cast

import numpy as np
import yaml

from ...backends.control.policy_call import consult
from ...backends.control.window import Window
from ...backends.plan.timeline import Change, SetDdio
from ...models import Allocation, Duration, InputError, Need, Tenant
from ...models.parsing.units import NS_PER_SECOND
from ...models.sample import Sample
from ...policies import Policy
from ...runs.folder import RunFolder
from ...runs.logs.counter_log import Columns
from ...runs.logs.samples import gathered, read_log, samples_of
from ...runs.recorder import Recorder
from ...runs.summary import Summarizer
from ...runs.summary_types import Record, Summary
from ..inputs import inputs_of
from ..outline import load_outline
from ..scenario import Scenario, find_scenario
from ..schema.document import Document, read_document
from .core_counts import CoreCounts, busy_cores_in
from .held_allocation import with_held_allocation
from .strays import check_counted_once, doubts_of_threads, stray_share
from .tenants import SubjectMap, implied_sockets, implied_tenants
from .working_cpus import busiest_cpus, doubts_of_cpus

_ESTIMATED = "instructions", "cycles"
_COUNT_APART = ". That does not say which CPUs they are of, so give `perf stat` -A or -G"
_EARLY_SHARE = 0.05  # of a policy's interval, since a tool's ticks are never exact


class ImportedLogs:
    """Logs that were started together. Reading them finds every fault, before `save` writes."""

    def __init__(
        self,
        files: Sequence[Path],
        scenario: str | None,
        overrides: Mapping[str, Any],
        interval: Duration | None = None,
        policy: str | None = None,
    ) -> None:
        """Without a scenario, `overrides` give the platform."""
        if scenario:
            document = read_document(find_scenario(scenario), scenario)
        else:
            document = Document(str(files[0]), Path(), {"tenants": {"all": {}}})
        self.name = files[0].stem
        machine = {key: value for key, value in overrides.items() if key.startswith("platform")}
        platform = load_outline(document, self.name, machine)[0].timeline.platform
        self._logs = [read_log(file, interval, platform) for file in files]
        if not scenario:
            if (sockets := implied_sockets(self._logs, platform)) > platform.sockets:
                self._logs[0].warnings.append(f"the machine is taken to have {sockets} sockets")
                machine["platform.sockets"] = sockets
                overrides = {**overrides, "platform.sockets": sockets}
                platform = load_outline(document, self.name, machine)[0].timeline.platform
            document.tree["tenants"] = implied_tenants(self._logs, platform)
        ends_ns = self._logs[0].ends_ns
        usual = Duration.from_ns(max(median_low(np.diff([0, *ends_ns]).tolist()), 10_000))
        fixed = {
            "duration": str(Duration.from_ns(ends_ns[-1])),
            "events": [],
            "policy": {"name": "static", "interval": str(usual)},
        }
        document.tree["warmup"] = None
        as_written = {"duration": fixed["duration"], "events": [], **overrides}
        self._take_events(document, {"duration": fixed["duration"], **overrides})
        self._take_allocation(document, load_outline(document, self.name, as_written)[0])
        overrides = {**fixed, **overrides}
        outline = load_outline(document, self.name, overrides)[0]
        self._counts = CoreCounts(busy_cores_in(self._logs, outline), outline)
        for name in self._counts.cores:
            declared = document.tree["tenants"][name] or {}
            document.tree["tenants"][name] = declared | self._counts.keys(name)
        loaded, self._bare = load_outline(document, self.name, overrides)
        self._scenario = loaded.with_policy(policy) if policy else loaded
        self._owners = SubjectMap(loaded)
        self._columns = gathered(self._logs, self._owners)
        if self._owners.strays and not self._columns:
            subjects = (subject for log in self._logs for subject, _ in log.counters)
            is_merged = any(each.is_of_unknown_cpus for each in subjects)
            raise InputError(
                f"{scenario}: no tenant has the cpus, pids or cgroup of what the logs count: "
                f"{', '.join(self._owners.strays)}{_COUNT_APART * is_merged}"
            )
        check_counted_once(self._logs, loaded)
        self._thread_doubts = [
            each for log in self._logs for each in doubts_of_threads(log, loaded)
        ]

    def _take_events(self, document: Document, overrides: Mapping[str, Any]) -> None:
        """A log cannot say whether they happened. A tenant that one makes critical is kept so."""
        if not document.tree.get("events") or "events" in overrides:
            return
        self._logs[0].warnings.append(
            "the scenario's events are left out, so it must declare the masks that were in force"
        )
        timeline = load_outline(document, self.name, overrides)[0].timeline
        tenants = document.tree["tenants"]
        for event in timeline.events:
            if isinstance(event, Change) and (tenant := event.plan.tenant).critical:
                tenants[tenant.name] = (tenants[tenant.name] or {}) | {"priority": tenant.priority}

    def _take_allocation(self, document: Document, as_written: Scenario) -> None:
        document.tree.update(with_held_allocation(document.tree, as_written))
        if (name := as_written.policy.name) not in ("static", "fixed"):
            self._logs[0].warnings.append(
                f"it does not record masks, so they are taken to be the declared ones, and not "
                f"those of the scenario's policy {name}"
            )

    def save(self, out: Path) -> Summary:
        scenario, timeline = self._scenario, self._scenario.timeline
        tenants = {plan.tenant.name: plan.tenant for plan in timeline.plans}
        estimated = {name for name, tenant in tenants.items() if self._estimate_cycles(tenant)}
        policy = scenario.policy.build()
        header = {
            "scenario": scenario.name,
            "policy": scenario.policy.name,
            "seed": timeline.seed,
            "backend": "log",
            "exact": False,
            "what_if": [],
            "platform": {
                "name": timeline.platform.name,
                "llc": "inclusive" if timeline.platform.llc.inclusive else "victim",
            },
            "logs": list(self._described_logs()),
        }
        folder = _Folder(out, self._inputs(policy), estimated)
        recorder = Recorder(header, Summarizer(tenants, timeline.limits.sockets), folder)
        recorder.warn(*(f"{log.file}: {each}" for log in self._logs for each in log.warnings))
        recorder.warn(*self._counts.warnings(), *doubts_of_cpus(self._logs, scenario))
        recorder.warn(*self._thread_doubts)
        if self._owners.strays:
            recorder.warn(f"left out, as no tenant's: {', '.join(self._owners.strays)}")
        if estimated:
            recorder.warn(
                "pqos gives IPC without cycles, so policies see the cycles and instructions of "
                "CPUs that are always busy at the platform's clock"
            )
        samples = samples_of(
            self._logs[0].ends_ns, self._columns, list(tenants), timeline.limits.sockets
        )
        try:
            _play(scenario, tenants, samples, policy, recorder)
        except BaseException:
            recorder.close(complete=False)
            raise
        return folder.without_estimates(recorder.close(complete=True))

    def _described_logs(self) -> Iterator[Record]:
        earlier: set[str | int | None] = {None}  # whose misses come from an earlier log
        for log in self._logs:
            counted = (key for key, series in log.counters.items() if series)
            own = {self._owners(*key) for key in counted if key[1] == "llc_misses"} - earlier
            earlier |= own
            yield {
                "file": str(log.file),
                "format": log.format,
                "intervals": len(log.ends_ns),
                "other_events": log.other_totals,
                "working_cpus": busiest_cpus(log, self._scenario),
                "stray_share": stray_share(log, self._scenario),
                "demand_misses": sorted(map(str, own)) if log.has_only_demand_misses else [],
            }

    def _estimate_cycles(self, tenant: Tenant) -> bool:
        columns: Columns = self._columns.get(tenant.name, {})
        if "ipc" not in columns or {*_ESTIMATED} <= columns.keys():
            return False
        seconds = np.diff([0, *self._logs[0].ends_ns]) / NS_PER_SECOND
        busy = seconds * self._scenario.timeline.platform.clock_hz * len(tenant.cpus)
        columns["cycles"] = np.where(np.isnan(columns["ipc"]), np.nan, busy)
        columns["instructions"] = busy * columns["ipc"]
        return True

    def _inputs(self, policy: Policy) -> dict[str, bytes]:
        inputs = inputs_of(self._scenario, policy, exact=False)
        tree = yaml.safe_load(inputs["scenario.yaml"])
        for name in self._bare:
            del tree["tenants"][name]["workload"]
        text = yaml.safe_dump(tree, sort_keys=False, allow_unicode=True)
        return inputs | {"scenario.yaml": text.encode()}


class _Folder(RunFolder):
    """Keeps estimates out of the results, which hold only what was measured."""

    def __init__(self, path: Path, inputs: Mapping[str, bytes], estimated: set[str]) -> None:
        super().__init__(path, inputs)
        self._blanks = defaultdict(dict, dict.fromkeys(estimated, dict.fromkeys(_ESTIMATED)))

    def add_intervals(self, rows: Iterable[Mapping[str, Any]]) -> None:
        super().add_intervals({**row, **self._blanks[row["tenant"]]} for row in rows)

    def write_summary(self, summary: Summary) -> None:
        super().write_summary(self.without_estimates(summary))

    def without_estimates(self, summary: Summary) -> Summary:
        tenants = {name: each | self._blanks[name] for name, each in summary["tenants"].items()}
        return cast(Summary, summary | {"tenants": tenants})


def _play(
    scenario: Scenario,
    tenants: Mapping[str, Tenant],
    samples: Iterable[tuple[int, Sample]],
    policy: Policy,
    recorder: Recorder,
) -> None:
    """The policy's decisions are recorded, and change nothing: the counts are already made."""
    limits, timeline = scenario.timeline.limits, scenario.timeline
    ddio = next(event.mask for event in timeline.events if isinstance(event, SetDdio))
    allocation = Allocation.declared(limits, tenants.values()).with_ddio(ddio)
    window = Window(limits)
    seen = window.observe(0, tenants, allocation)
    decision = consult(policy, "arrange", seen, frozenset(Need))
    recorder.add_decision("arrange", seen, decision)
    for time_ns, sample in samples:
        recorder.add_sample(time_ns, sample, allocation, time_ns <= timeline.warmup_ns)
        window.add(sample)
        if time_ns - seen.time_ns >= (decision.wake_after or policy.interval) * (1 - _EARLY_SHARE):
            seen, window = window.observe(time_ns, tenants, allocation), Window(limits)
            decision = consult(policy, "step", seen, frozenset(Need))
            recorder.add_decision("step", seen, decision)
