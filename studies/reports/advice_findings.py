"""Advice in words: what to do, how sure that is, and the allocations that came close."""

import shlex
from collections.abc import Iterator, Sequence

from ...models import WayMask
from ...policies.baselines.fixed import written_share
from ...runs import figures
from ...runs.summary_types import Record
from ..results import metrics
from ..search.goals import GoalFigure
from ..search.selection import NEAR_TIE
from .findings import Findings, Listing, Table

_RECIPES = {
    "schemata": "resctrl schemata",
    "pqos": "pqos commands",
    "goresctrl": "a goresctrl class file",
    "ddio": "a write to DDIO's register",
    "io_alloc": "a mask for io_alloc",
    "taskset": "moves between CPUs",
}


def columns_of(advice: Record) -> dict[str, Record]:
    """The current allocation and the finalists, by the names that the text gives them."""
    return {"current": advice["current"]} | {
        f"#{number}": each for number, each in enumerate(advice["finalists"], 1)
    }


def advice_findings(advice: Record) -> Findings:
    summary, columns = advice["advice"]["summary"], columns_of(advice)
    goal = GoalFigure.parse(advice["goal"], summary["tenants"])
    legend = [f"{name} is --policy {shlex.quote(each['policy'])}" for name, each in columns.items()]
    table = Table("Finalists", ["", *columns], list(_rows(advice, goal)), "\n".join(legend))
    return Findings(
        figures.heading(summary),
        list(_conclusion(advice, goal)),
        [table],
        [*(f"Outside the validated range: {c}" for c in advice["cautions"]), *summary["warnings"]],
        list(_method(advice)),
        list(_listings(advice)),
    )


def _listings(advice: Record) -> Iterator[Listing]:
    for tool, recipe in advice.get("recipes", {}).items():
        yield Listing(f"#1 as {_RECIPES[tool]}", recipe["apply"], recipe["note"])
        yield Listing("To undo that", recipe["undo"])


def _conclusion(advice: Record, goal: GoalFigure) -> Iterator[str]:
    current, best, trials = advice["current"], advice["finalists"][0], advice["trials"]
    before, after = (figures.shown(each["goal"], goal.metric.form) for each in (current, best))
    effect = f"{goal.label} from {before} to {after} ({_gain(best['gain'])})"
    if not advice["feasible"]:
        held = f", which held in {advice['advice']['meets_limits']} of {trials} trials"
        yield (
            "No allocation that was tried keeps to the limits. The closest is "
            f"{'#1' if advice['change'] else 'the current one'}{held if trials else ''}."
        )
    elif advice["change"]:
        yield f"Change to #1, which takes {effect}."
        if best["gain"] < 0:
            yield "The goal gets worse; the reason to change is that a limit is broken now."
        if advice.get("recipes") == {}:
            yield "It is what the tenants declare, so to apply it, stop the present policy."
        if trials:
            yield (
                f"It wins in {best['wins']} of {trials} trials, and beats the current allocation "
                f"in {best['beats_current']}."
            )
    else:
        yield f"Change nothing. The best other allocation, #1, takes {effect}{_why_not(advice)}."
    if advice["limits"]:
        held = f"{best['meets_limits']} of {max(trials, 1)} under #1, {current['meets_limits']} now"
        yield f"Limits: {'; '.join(advice['limits'])}. Trials in which they hold: {held}."
    if periods := advice.get("periods"):
        yield (
            f"The scenario changes over time. Limits and harm are judged in each of its {periods} "
            "periods too, and the table has the whole run's figures."
        )
    ties = [
        name for name, each in columns_of(advice).items() if each["policy"] in advice["near_ties"]
    ]
    if ties and advice["change"]:
        yield f"Near-ties, within {NEAR_TIE:.0%} of #1: {', '.join(ties)}."
    if fit := advice.get("fit"):
        yield f"About the scenario: {fit}"


def _why_not(advice: Record) -> str:
    best = advice["finalists"][0]
    if harmful := best.get("harmful_trials"):
        return f", but harms a critical tenant in {harmful} of {max(advice['trials'], 1)} trials"
    if best["gain"] <= advice["least_gain"]:
        return f"; a change must gain more than {advice['least_gain'] * 100:g}%"
    if best["meets_limits"] < advice["current"]["meets_limits"]:
        return ", but breaks the limits more often"
    return f", but is ahead in only {best['beats_current']} of {advice['trials']} trials"


def _gain(share: float) -> str:
    return f"{figures.percent(abs(share))} {'better' if share >= 0 else 'worse'}"


def _rows(advice: Record, goal: GoalFigure) -> Iterator[Sequence[str]]:
    entries = list(columns_of(advice).values())
    summaries = [each["summary"] for each in entries]
    tenants = list(summaries[0]["tenants"])
    for name in tenants:
        yield [f"mask of {name}", *(_share(each, name) for each in entries)]
    for name in tenants if "placement" in advice["searched"] else ():
        yield [
            f"L3 of {name}",
            *(figures.shown(s["tenants"][name]["socket"], "{:g}".format) for s in summaries),
        ]
    if "ddio" in advice["searched"]:
        yield ["mask of DDIO", *(each["ddio"]["mask"] or "varies" for each in summaries)]
    yield [goal.label, *(figures.shown(each["goal"], goal.metric.form) for each in entries)]
    shown = [GoalFigure.parse(name, tenants) for name in advice["limited"]]
    shown += [
        GoalFigure(metrics.THROUGHPUT),
        *(GoalFigure(metrics.SLOWDOWN, name) for name in tenants),
    ]
    for figure in (each for each in dict.fromkeys(shown) if each != goal):
        yield [figure.label, *(figures.shown(figure.of(s), figure.metric.form) for s in summaries)]
    if trials := advice["trials"]:
        yield [
            "gain in the worst trial",
            "",
            *(f"{each['gain_range'][0]:+.1%}" for each in entries[1:]),
        ]
        yield [f"wins, of {trials}", *(str(each["wins"]) for each in entries)]
        if any(harmful := [each.get("harmful_trials") for each in entries]):
            yield [f"harms a critical tenant, of {trials}", *map(str, harmful)]
        if advice["limits"]:
            yield [f"within limits, of {trials}", *(str(each["meets_limits"]) for each in entries)]


def _share(entry: Record, name: str) -> str:
    """Stored advice may have only the masks with which its runs ended."""
    if name in entry.get("masks", ()):
        return str(entry["masks"][name])
    if (tenant := entry["summary"]["tenants"][name])["mask"] is None:
        return "varies"
    return written_share(WayMask.parse(tenant["mask"]), round(tenant["bandwidth_percent"]))


def _method(advice: Record) -> Iterator[str]:
    which = f"all {advice['tried']}" if advice["exhaustive"] else advice["tried"]
    yield f"Tried {which} allocations of {', '.join(advice['searched']) or 'nothing'}."
    if advice.get("searched_again"):
        yield "The best broke the limits in some trials, so the search went on in the hardest."
    if advice["trials"]:
        yield (
            f"Figures are means of {advice['trials']} trials, which vary "
            f"{', '.join(advice['varied'])}. To win one is to keep to the limits and come within "
            f"{NEAR_TIE:.0%} of the best."
        )
    yield figures.method(advice["advice"]["summary"])
