"""What an allocation is judged by: one figure to improve, and limits on others."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf, isfinite, log1p
from typing import NamedTuple, Self

from ...models import InputError
from ...models.counters import PERCENTILES, percentile_name
from ...models.errors import suggest
from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ..results import metrics
from ..results.metrics import Metric

_BY_NAME = {
    "fairness": metrics.UNFAIRNESS,
    **{metric.name: metric for metric in metrics.RANKED_BY},
}
_BY_KEY = {metric.key: metric for metric in metrics.RANKED_BY}
_AT_A_PERCENTILE = re.compile(r"(?:(?P<tenant>.+)\.)?(?P<name>[pP]\d\d?(?:\.\d+)?)")
_FOR_A_GUESS = {
    metrics.RATE: "limit its `slowdown`",
    metrics.IPC: "limit its `slowdown`, or a latency",
    metrics.MISSES: "count its LLC references, and fit again",
    metrics.MEMORY: "count the memory traffic of every tenant, and fit again",
    metrics.DDIO_MISSES: "count DDIO's hits and misses, and fit again",
}


class Score(NamedTuple):
    """Lower is better, field by field."""

    excess: float  # over the limits; 0 if they are all met
    cost: float
    lost_throughput: float  # decides between allocations that, say, all drop nothing


@dataclass(frozen=True)
class GoalFigure:
    """Without a tenant, a tenant's figure is that of whoever fares worst."""

    metric: Metric
    tenant: str | None = None

    @classmethod
    def parse(cls, written: str, tenants: Iterable[str]) -> Self:
        """From `throughput`, `slowdown` or `web.p99`."""
        text = written.strip().removeprefix("tenants.")
        if latency := _AT_A_PERCENTILE.fullmatch(text):
            tenant, name = latency["tenant"], latency["name"]
            metric: Metric | None = metrics.latency_at(float(name[1:]))
        else:
            tenant, _, name = text.rpartition(".")
            metric = (_BY_NAME | _BY_KEY).get(name.lower())
        if not metric:
            raise InputError(f"{written}: there is no figure {name}; {suggest(name, _BY_NAME)}")
        if tenant and not metric.per_tenant:
            raise InputError(f"{written}: {name} is the machine's figure, not a tenant's")
        if tenant and tenant not in (names := list(tenants)):
            raise InputError(f"{written}: there is no tenant {tenant}; {suggest(tenant, names)}")
        return cls(metric, tenant or None)

    @property
    def name(self) -> str:
        return f"{self.tenant}.{self.metric.name}" if self.tenant else self.metric.name

    @property
    def label(self) -> str:
        worst = self.metric.per_tenant and not self.tenant
        return f"worst {self.metric.label}" if worst else self.metric.label_for(self.tenant)

    def measured_in(self, run: Summary) -> list[Self]:
        """Itself, or one for each tenant that has it. Raises InputError if there is none."""
        everyone = self.metric.per_tenant and not self.tenant
        each = [replace(self, tenant=name) for name in run["tenants"]] if everyone else [self]
        if not (found := [one for one in each if one.of(run) is not None]):
            raise InputError(
                f"this scenario has no figure for {self.metric.label_for(self.tenant)}"
            )
        return found

    def of(self, run: Summary) -> float | None:
        return self.metric.of(run, self.tenant)


@dataclass(frozen=True)
class Limit:
    figure: GoalFigure
    bound: float
    is_upper: bool

    def __str__(self) -> str:
        metric, side = self.figure.metric, "at most" if self.is_upper else "at least"
        return f"{metric.label_for(self.figure.tenant)} {side} {metric.form(self.bound)}"

    def slack(self, run: Summary) -> float:
        """The room that is left, as a share of the bound. Below 0, the limit is broken."""
        if (value := self.figure.of(run)) is None:
            return -inf
        bound = self._bound_in(run)
        room = bound - value if self.is_upper else value - bound
        return room / bound if bound else room or inf

    def least_slack(self, run: Summary) -> float:
        """Over the whole run, and each of its periods that has the figure."""
        periods = run.get("periods", {}).values()
        measured = (each for each in periods if self.figure.of(each) is not None)
        return min(map(self.slack, (run, *measured)))

    def _bound_in(self, run: Summary) -> float:
        return self.bound


@dataclass(frozen=True)
class DropLimit(Limit):
    """Its bound is for each second, or a share of what arrives."""

    is_share: bool

    def __str__(self) -> str:
        side = "at most" if self.is_upper else "at least"
        bound = f"{100 * self.bound:g}%" if self.is_share else f"{self.bound:g} a second"
        return f"{self.figure.metric.label_for(self.figure.tenant)} {side} {bound}"

    def _bound_in(self, run: Summary) -> float:
        tenant = run["tenants"][self.figure.tenant or ""]
        return self.bound * (
            (tenant.get("offered") if self.is_share else tenant["active_seconds"]) or 0
        )


@dataclass(frozen=True)
class Objective:
    goal: GoalFigure
    limits: tuple[Limit, ...]
    parts: tuple[GoalFigure, ...] = ()  # of the goal, of which the worst counts

    @classmethod
    def parse(
        cls,
        scenario: Scenario,
        goal: str,
        at_most: Mapping[str, object] | None = None,
        at_least: Mapping[str, object] | None = None,
    ) -> Self:
        """The latency targets that tenants declare are limits too, unless others replace them."""
        tenants = scenario.timeline.tenants
        given = [
            _limit(GoalFigure.parse(name, tenants), name, str(bound), is_upper)
            for is_upper, bounds in ((True, at_most), (False, at_least))
            for name, bound in (bounds or {}).items()
        ]
        wanted = GoalFigure.parse(goal, tenants)
        for figure in wanted, *(limit.figure for limit in given):
            _check_percentile_is_kept(figure, scenario)
        for limit in given:
            _check_fit_can_judge(limit, scenario)
        limited = {*(limit.figure for limit in given), *guessed_latencies(scenario)}
        declared = [
            target
            for target in dict.fromkeys(declared_targets(scenario))
            if not limited & {target.figure, GoalFigure(target.figure.metric)}
        ]
        return cls(wanted, (*given, *declared))

    @property
    def wants_less_traffic(self) -> bool:
        figures = self.goal, *(limit.figure for limit in self.limits if limit.is_upper)
        return any(figure.metric == metrics.MEMORY for figure in figures)

    def spelt_out(self, run: Summary) -> Self:
        """With a figure for each tenant that has one in this run. Only then can it score."""
        limits = (
            replace(limit, figure=figure)
            for limit in self.limits
            for figure in limit.figure.measured_in(run)
        )
        return replace(self, limits=tuple(limits), parts=tuple(self.goal.measured_in(run)))

    def slack(self, run: Summary) -> float:
        return min((limit.least_slack(run) for limit in self.limits), default=inf)

    def score(self, run: Summary) -> Score:
        values = [part.of(run) for part in self.parts]
        return Score(
            sum(log1p(max(-limit.least_slack(run), 0)) for limit in self.limits),
            max(inf if value is None else self.goal.metric.cost(value) for value in values),
            -(metrics.THROUGHPUT.of(run) or 0),
        )


def gain(cost: float, over: float) -> float:
    """How much better one cost is than another, as a share of the other."""
    if cost == over:
        return 0
    if over and isfinite(over) and isfinite(cost):
        return (over - cost) / abs(over)
    return 1 if cost < over else -1


def parse_limits(pairs: Iterable[str]) -> dict[str, str]:
    limits = {}
    for pair in pairs:
        name, equals, bound = pair.rpartition("=")
        if not equals:
            raise InputError(f"{pair}: expected FIGURE=LIMIT, such as slowdown=1.2")
        if name in limits:
            raise InputError(f"{name} is limited twice")
        limits[name] = bound
    return limits


def _limit(figure: GoalFigure, name: str, written: str, is_upper: bool) -> Limit:
    text, is_of_drops = written.strip(), figure.metric == metrics.DROPS
    try:
        bound = figure.metric.parse(text.removesuffix("/s") if is_of_drops else text)
    except ValueError as error:
        raise InputError(f"{name} = {written}: {error}") from None
    if figure.metric == metrics.UNFAIRNESS and not is_upper:
        raise InputError(f"{name} = {written}: unfairness is 1 at best; use --at-most unfairness=N")
    if bound > figure.metric.most:
        raise InputError(f"{name} = {written}: is a share; allowed: up to 100%, as 5% or 0.05")
    if is_of_drops and text.endswith(("/s", "%")):
        return DropLimit(figure, bound, is_upper, is_share=text.endswith("%"))
    return Limit(figure, bound, is_upper)


def guessed_latencies(scenario: Scenario) -> list[GoalFigure]:
    """A target's percentile is a guess if the next higher one that can be `known` is."""
    return [
        GoalFigure(metrics.latency_at(percentile), name)
        for name, tenant in scenario.settings.tenants.items()
        for percentile in dict.fromkeys((*PERCENTILES.values(), tenant.target_percentile))
        if percentile_name(percentile) in tenant.guessed_latencies
    ]


def guessed_figures(scenario: Scenario) -> list[GoalFigure]:
    """A tenant may have been taken out since the fit."""
    written, tenants = scenario.settings.guessed, scenario.timeline.tenants
    kept = (each for each in written if each.rpartition(".")[0] in ("", *tenants))
    return [*guessed_latencies(scenario), *(GoalFigure.parse(each, tenants) for each in kept)]


def _check_percentile_is_kept(figure: GoalFigure, scenario: Scenario) -> None:
    is_unusual = figure.metric.is_latency and figure.metric not in metrics.LATENCIES.values()
    if is_unusual and figure not in (target.figure for target in declared_targets(scenario)):
        raise InputError(
            f"{figure.name}: allowed: {', '.join(PERCENTILES)}, or the `target_percentile` of a "
            "named tenant that has a `target_latency`"
        )


def _check_fit_can_judge(limit: Limit, scenario: Scenario) -> None:
    """A fitted scenario has some guessed figures, and a duration that only suits the fit."""
    figure = limit.figure
    for guessed in guessed_figures(scenario):
        if figure in (guessed, GoalFigure(guessed.metric)):
            usual = f"fit again with its `known` {figure.metric.name}"
            raise InputError(
                f"{figure.name}: the fit could only guess the {guessed.label}, so no limit on it "
                f"can be judged; {_FOR_A_GUESS.get(figure.metric, usual)}"
            )
    is_count = figure.metric == metrics.DROPS and limit.bound and not isinstance(limit, DropLimit)
    tenants = scenario.settings.tenants.values()
    if is_count and any(each.guessed_latencies or each.latency_scales for each in tenants):
        raise InputError(
            f"{figure.name}: a count means nothing in a fitted scenario; give a rate such as 100/s "
            "or a share such as 0.1%"
        )


def declared_targets(scenario: Scenario) -> Iterator[Limit]:
    for tenant in (plan.tenant for plan in scenario.timeline.plans):
        if tenant.target_latency_seconds:
            metric = metrics.latency_at(tenant.target_percentile)
            yield Limit(
                GoalFigure(metric, tenant.name), tenant.target_latency_seconds, is_upper=True
            )
