"""A tenant's life on the machine: its hooks, its start, its readiness, its restarts and its end."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....models import Duration, RunError
from ....models.counters import ratio
from ....models.parsing.units import NS_PER_SECOND
from ....models.sample import Work
from ...plan.timeline import TenantPlan
from ..found_limits import Threads, as_results
from ..linux.dry_run import announce
from ..linux.resctrl import PREFIX
from ..restore.undo import AfterHook
from .child import Child, log_tail
from .context import HostContext
from .service_metrics import Report, Reports
from .tenant import HostTenant

Steps = Iterator[None]
"""Yields while it waits, so that one tenant's slow start never holds up the loop."""

_READY_TIMEOUT = Duration("60s")
_READY_RETRY_NS = 100_000_000


class HostProgram(HostTenant):
    """A subclass says how it starts and whether it has ended."""

    is_ours = True  # waylab starts it

    def __init__(self, context: HostContext, plan: TenantPlan, number: int) -> None:
        super().__init__(context, plan.tenant.name, f"tenant-{number}")
        self.plan, self.launch = plan, plan.launch
        self.is_pinned = plan.launch.is_pinned
        self.is_ready = self.has_ended = False
        self.reports: Reports | None = None
        self._found: Threads = Counter()  # unless waylab starts it
        self._restarts = 0
        self._has_timed = False  # it has reported a latency
        self._hooks: list[Child] = []
        self._on_ready_hook: Child | None = None
        self._report_file = plan.launch.report
        self._life = self._live()

    @property
    def monitor(self) -> str | None:
        return PREFIX + self.label

    @property
    def log(self) -> Path:
        return self.context.logs / f"{self.label}.log"

    def prepare(self) -> None:
        """Called before the run. Raises InputError if it could never start."""

    def tend(self) -> None:
        if not self.paused:
            next(self._life, None)

    def change(self, plan: TenantPlan) -> None:
        self.plan = plan
        self._warn("its workload changes, which its real program is not told")

    def work(self, report: Report | None, elapsed_ns: int) -> Work:
        active_seconds = 0 if self.has_ended else elapsed_ns / NS_PER_SECOND
        if report is None:
            return Work(active_seconds=active_seconds)
        completed, buckets = report.counts["completed"], report.latencies.buckets
        self._has_timed |= bool(buckets)
        mean_seconds = ratio(sum(time * n for time, n in buckets), sum(n for _, n in buckets))
        return Work(
            operations=completed,
            operation_seconds=mean_seconds * completed if completed or not self._has_timed else 0,
            active_seconds=active_seconds,
        )

    def results(self) -> dict[str, Any]:
        return {
            "log": f"logs/{self.label}.log"
            if self.is_ours and not self.context.kernel.dry
            else None,
            "restarts": self._restarts,
            "score": self.reports.score if self.reports else None,
            "found_limits": as_results(self._found),
        }

    def leave(self) -> None:
        self.pause(False)
        while self._hooks:
            self._hooks.pop().end()
        self._stop()
        super().leave()
        if self.reports:
            self.reports.take(final=True)

    def _note_found(self, threads: Threads) -> None:
        is_first, self._found = not self._found, self._found + threads
        for held, _ in threads.most_common(1) if is_first else ():
            if self.context.found.is_undeclared(held, self.plan.tenant):
                self._warn(f"it had {held}, which it does not declare; a real run replaces that")

    def _start(self) -> None:
        raise NotImplementedError

    def _exit_status(self) -> int | None:
        raise NotImplementedError

    def _stop(self) -> None:
        """Also clears up after an exit."""

    def _await_readiness(self) -> Steps:
        """Is given up when time runs out."""
        while self.launch.ready:
            probe = self._run_hook(self.launch.ready)
            while (status := probe.exit_status) is None:
                yield
            self._hooks.pop().end()
            if status == 0:
                return
            yield from self._wait(_READY_RETRY_NS)

    def _on_ready(self) -> Steps:
        if self.launch.on_ready:
            self._on_ready_hook = self._run_hook(self.launch.on_ready)
        yield from ()

    def _live(self) -> Steps:
        launch = self.launch
        if self.context.kernel.dry:
            self._rehearse()
            return
        self._open_reports()
        if launch.after:
            variables, log = self._variables(), str(self._hook_log)
            self._record(
                AfterHook(self._filled(launch.after), str(launch.directory), variables, log)
            )
        if launch.before:
            hook = self._run_hook(launch.before)
            while hook.exit_status is None:
                yield
            self._check_hook("before", hook)
        self._start()
        yield from self._in_time(self._await_readiness())
        self.is_ready = True
        yield from self._on_ready()
        yield from self._keep_running()
        self.has_ended = True

    def _in_time(self, steps: Steps) -> Steps:
        timeout = self.launch.ready_timeout or _READY_TIMEOUT
        give_up_ns = self.context.kernel.now_ns() + timeout
        for _ in steps:
            if (status := self._exit_status()) is not None:
                raise self._failure(f"ended with status {status} before it was ready")
            if self.context.kernel.now_ns() > give_up_ns:
                raise self._failure(f"was not ready within {timeout}; `ready_timeout` gives longer")
            yield

    def _keep_running(self) -> Steps:
        while True:
            while (status := self._exit_status()) is None:
                if self._on_ready_hook:
                    self._check_hook("on_ready", self._on_ready_hook)
                yield
            if status and not self.launch.restart:
                raise self._failure(f"ended with status {status}")
            self._stop()
            if not self.launch.restart:
                return
            if status:
                self._warn(f"ended with status {status}, and was started again")
            yield from self._wait(NS_PER_SECOND if status else 0)
            self._restarts += 1
            self._start()
            yield

    def _rehearse(self) -> None:
        launch = self.launch
        commands = launch.before, launch.command, launch.on_ready, launch.after
        if self.is_ours and not launch.command:
            announce(f"start {launch.image or 'the load generator'} for {self.tenant}")
        for command in filter(None, commands):
            announce(f"run {shlex.join(self._filled(command))} for {self.tenant}")
        if not self.is_ours:
            self._open_reports()
            self._start()
        self.is_ready, self.has_ended = True, self.is_ours

    def _open_reports(self) -> None:
        if self.is_ours and self.launch.names_a_program:
            self._report_file = self.context.scratch / f"{self.label}.report"
            self._report_file.touch()
            self._report_file.chmod(0o666)  # a service may give up root
        if self._report_file:
            self.reports = Reports(self._report_file, self._warn)

    def _wait(self, time_ns: int) -> Steps:
        until_ns = self.context.kernel.now_ns() + time_ns
        while self.context.kernel.now_ns() < until_ns:
            yield

    def _placeholders(self) -> dict[str, str]:
        return {
            "cpus": ",".join(map(str, self.cpus)),
            "cpu_count": str(len(self.cpus)),
            "cpu_mask": hex(sum(1 << cpu for cpu in self.cpus)),
        }

    def _filled(self, command: Sequence[str]) -> tuple[str, ...]:
        """Other braces, such as JSON's, are left alone."""
        for name, value in self._placeholders().items():
            command = [word.replace(f"{{{name}}}", value) for word in command]
        return tuple(command)

    def _variables(self) -> dict[str, str]:
        own = self.launch.environment or {}
        variables = dict(zip(own, self._filled(list(own.values())), strict=True))
        report = {"WAYLAB_REPORT": str(self._report_file)} if self._report_file else {}
        return variables | report | {"WAYLAB_CPUS": self._placeholders()["cpus"]}

    @property
    def _hook_log(self) -> Path:
        return self.context.logs / f"{self.label}-hooks.log"

    def _run_hook(self, command: Sequence[str]) -> Child:
        """Outside the tenant's group and CPUs."""
        where = self._hook_log, self.launch.directory, self._variables()
        self._hooks.append(hook := Child(self.context, self._filled(command), *where))
        hook.release()
        return hook

    def _check_hook(self, key: str, hook: Child) -> None:
        if status := hook.exit_status:
            problem = f"its `{key}` hook ended with status {status}{log_tail(self._hook_log)}"
            raise RunError(f"tenant {self.tenant}: {problem}")

    def _failure(self, problem: str) -> RunError:
        self._stop()
        printed = log_tail(self.log) if self.is_ours else ""
        return RunError(f"tenant {self.tenant} {problem}{printed}")

    def _warn(self, problem: str) -> None:
        self.context.warn(f"tenant {self.tenant}: {problem}")
