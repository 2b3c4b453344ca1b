"""What the control loop reports to: the summary, and the run folder if there is one."""

from time import monotonic
from typing import cast

from ..models import Allocation, Decision, Observation
from ..models.decision import Call
from ..models.sample import Sample
from .decisions import encode_decision
from .folder import RunFolder
from .intervals import rows_of
from .summary import FORMAT, Summarizer
from .summary_types import Record, Summary

__all__ = ["Call", "Recorder"]

_SUMMARY_REFRESH_SECONDS = 2


class Recorder:
    def __init__(self, header: Record, totals: Summarizer, folder: RunFolder | None) -> None:
        """`header` says what is being run, and opens the summary."""
        self._header = header
        self._totals = totals
        self.jobs = totals.jobs
        self._folder = folder
        self._warnings: dict[str, None] = {}
        self._refresh_at = 0.0
        self._refresh_summary()

    def add_sample(
        self, time_ns: int, sample: Sample, allocation: Allocation, warming_up: bool
    ) -> None:
        self._totals.add(sample, allocation, warming_up)
        if self._folder:
            self._folder.add_intervals(rows_of(time_ns, sample, allocation, warming_up))
            self._refresh_summary()

    def end_window(self) -> None:
        self._totals.end_window()

    def add_decision(self, call: Call, seen: Observation, decision: Decision) -> None:
        if self._folder:
            self._folder.add_decision(encode_decision(call, seen, decision))

    def add_reallocation(self) -> None:
        self._totals.reallocations += 1

    def warn(self, *warnings: str) -> None:
        self._warnings |= dict.fromkeys(warnings)

    def close(self, complete: bool) -> Summary:
        summary = self._summary(complete)
        if self._folder:
            self._folder.close(summary)
        return summary

    def _summary(self, complete: bool) -> Summary:
        summary = {"format": FORMAT, **self._header, "complete": complete, **self._totals.summary()}
        if sampling := summary.get("sampling", {}):
            summary["sampling"] = sampling | {"simulated_share": self._totals.simulated_shares()}
        return cast(Summary, summary | {"warnings": [*self._warnings, *self._totals.warnings()]})

    def _refresh_summary(self) -> None:
        if self._folder and monotonic() >= self._refresh_at:
            self._folder.write_summary(self._summary(complete=False))
            self._refresh_at = monotonic() + _SUMMARY_REFRESH_SECONDS
