"""The whole procedure: doctor, calibrate, then each trial on both backends."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from inspect import getdoc
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ...backends.host.calibrate import calibration
from ...backends.host.calibrate.platform_file import describe_machine, save_platform
from ...backends.host.capabilities import Survey
from ...backends.host.doctor import examine
from ...backends.host.linux.kernel import Kernel
from ...backends.host.linux.memory import pool_file
from ...backends.host.load.disk_reader import check_readable
from ...backends.plan.launch import Launch
from ...models import InputError, RunError
from ...models.errors import suggest
from ...models.parsing.settings import first_problem
from ...models.parsing.units import GIB, MIB
from ...models.platform import Platform
from ...runs.folder import write_json
from ...runs.summary_types import Record, Summary
from ...scenarios import load, run
from ..diff.compare import diff
from ..diff.metrics import BY_NAME, Criteria
from .register import register_effect
from .trials import BLOCK_BYTES, TRIALS, HostTrial, Testbed, TrialPoint

FORMAT = 1
_SHARE_OF_CALIBRATING = 0.1


@dataclass(frozen=True, kw_only=True)
class Choices:
    names: Sequence[str] = ()
    quick: bool = False
    platform: Platform | None = None  # one that is calibrated already
    disk: Path | None = None
    traffic: str | None = None
    untried_ddio: bool = False

    def __post_init__(self) -> None:
        for name in (name for name in self.names if name not in TRIALS):
            raise InputError(f"the host has no experiment {name}; {suggest(name, TRIALS)}")
        if self.disk and self.traffic:
            raise InputError("give --disk or --traffic, not both")
        if self.disk:
            check_readable(self.disk, BLOCK_BYTES)
        try:
            Launch.model_validate({"command": self.traffic})
        except ValidationError as error:
            raise InputError(f"--traffic {self.traffic}: {first_problem(error)[2]}") from None


class Procedure:
    """`testbed.json` is rewritten after each trial, so an interrupted one keeps what it had."""

    def __init__(
        self, kernel: Kernel, choices: Choices, folder: Path, progress: Callable[[float], None]
    ) -> None:
        self._kernel, self._choices, self._folder, self._progress = (
            kernel,
            choices,
            folder,
            progress,
        )
        self._repeats = 1 if choices.quick else 3
        self._record: Record = {"format": FORMAT, "complete": False, "repeats": self._repeats}

    def run(self) -> Record:
        choices, record = self._choices, self._record
        survey = Survey(self._kernel, choices.untried_ddio)
        record |= {"cpu": survey.topology.name, "doctor": list(map(asdict, examine(survey)))}
        record |= {"calibration": None, "trials": [], "warnings": []}
        platform = choices.platform or self._calibrated(survey)
        save_platform(platform, self._folder / "platform.yaml")
        free_bytes = {
            name: size * int(self._kernel.read_if_there(pool_file(size, "free_hugepages")) or 0)
            for name, size in (("2M", 2 * MIB), ("1G", GIB))
        }
        machine = Testbed(platform, survey.obstacles, free_bytes, choices.disk, choices.traffic)
        names = list(dict.fromkeys(choices.names or TRIALS))
        for number, name in enumerate(names, 1):
            record["trials"].append(self._tried(name, TRIALS[name], machine))
            record["complete"] = number == len(names)
            write_json(self._folder / "testbed.json", record)
            self._progress(
                _SHARE_OF_CALIBRATING + (1 - _SHARE_OF_CALIBRATING) * number / len(names)
            )
        return record

    def _calibrated(self, survey: Survey) -> Platform:
        described = describe_machine(survey)
        found = calibration.calibrate(
            self._kernel,
            0.02 if self._choices.quick else 0.2,
            lambda done: self._progress(_SHARE_OF_CALIBRATING * done),
        )
        self._record["calibration"] = asdict(found)
        self._record["warnings"] += found.warnings
        return calibration.calibrated(described, found)

    def _tried(self, name: str, trial: HostTrial, machine: Testbed) -> Record:
        title, _, set_up = (getdoc(trial.points) or "").partition(".\n")
        result: Record = {"name": name, "title": title, "set_up": " ".join(set_up.split())}
        result |= {"figures": [], "skipped": {}, "failed": {}, "finding": None}
        try:
            for need in (need for need in trial.needs if machine.lacks[need]):
                raise InputError(f"it needs {need}, but {machine.lacks[need]}")
            points = list(trial.points(machine))
        except InputError as error:
            return result | {"skipped": {name: str(error)}}
        files = {point.label: self._saved(name, point) for point in points}
        measured = self._measured(name, points, files, result)
        gauges = (replace(BY_NAME[f], over_time=None, stands_in_for=None) for f in trial.figures)
        criteria = Criteria(tuple(gauges), decisions=None, ranking=None)
        for point in (point for point in points if point.label in measured):
            at = files[point.label].parent
            told = point.as_measured(measured[point.label][0]) if point.as_measured else {}
            try:
                run(load(files[point.label], told), out=at / "sim")
                found = diff(at / "sim", at / "host", criteria)["figures"]
            except (InputError, RunError) as error:
                result["failed"][f"{name} at {point.label}"] = str(error)
                continue
            judged = (each for each in found if each["tenant"] not in trial.unjudged)
            result["figures"] += (each | {"cell": point.label} for each in judged)
        if name == "ddio" and len(runs := list(measured.values())) > 1:
            result["finding"] = register_effect(runs[0], runs[-1])
        return result

    def _measured(
        self, name: str, points: Sequence[TrialPoint], files: Mapping[str, Path], result: Record
    ) -> dict[str, list[Summary]]:
        """Round by round, so that drift spreads over all points. One that fails is dropped."""
        result["skipped"] |= {f"{name} at {p.label}": p.obstacle for p in points if p.obstacle}
        runs: dict[str, list[Summary]] = {point.label: [] for point in points if not point.obstacle}
        for repeat in range(1, self._repeats + 1):
            for label in list(runs):
                out = files[label].parent / "host" / str(repeat)
                try:
                    runs[label].append(run(files[label], backend="host", out=out))
                except (InputError, RunError) as error:
                    kind = "skipped" if isinstance(error, InputError) else "failed"
                    result[kind][f"{name} at {label}"] = str(error)
                    del runs[label]
        warnings = (f"{name}: {w}" for each in runs.values() for r in each for w in r["warnings"])
        self._record["warnings"] += dict.fromkeys(warnings)
        return runs

    def _saved(self, name: str, point: TrialPoint) -> Path:
        duration, warmup = ("600ms", "300ms") if self._choices.quick else ("1500ms", "500ms")
        tree: dict[str, Any] = {"platform": "../../platform.yaml", "duration": duration}
        tree |= {"warmup": warmup, **point.keys, "tenants": point.tenants}
        tree |= {"host": {"untried_ddio": True}} if self._choices.untried_ddio else {}
        plain = re.sub(r"[^\w.]+", "-", point.label).strip("-")
        file = self._folder / name / plain / f"{name}.yaml"
        file.parent.mkdir(parents=True)
        file.write_text(yaml.safe_dump(tree, sort_keys=False), encoding="utf-8")
        return file
