"""Figures for people to read, on a terminal or in a report."""

from collections.abc import Callable

from ..models.counters import PERCENTILES
from .summary_types import Summary, TenantSummary

Format = Callable[[float], str]


def shown(value: float | None, form: Format) -> str:
    return "-" if value is None else form(value)


def percent(share: float) -> str:
    return f"{share * 100:.1f}%"


def two_places(value: float) -> str:
    return f"{value:.2f}"


def gigabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.2f}"


def count(value: float) -> str:
    for scale, prefix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= scale:
            return f"{value / scale:.1f}{prefix}"
    return f"{value:.1f}".removesuffix(".0")


def seconds(value: float, digits: int = 4) -> str:
    for scale, unit in (1, "s"), (1e-3, "ms"), (1e-6, "us"):
        if value >= scale:
            return f"{value / scale:.{digits}g} {unit}"
    return f"{value * 1e9:.3g} ns"


def latency_name_and_key(percentile: float) -> tuple[str, str]:
    """Summaries hold the usual percentiles, and the one of each tenant's target."""
    name = next((name for name, each in PERCENTILES.items() if each == percentile), None)
    return name or f"p{percentile:g}", f"{name or 'tail'}_latency_seconds"


def tail_percentile(tenant: TenantSummary) -> float:
    """That of its target, if it has a figure for it. Rounding undoes a mean over seeds."""
    percentile = round(tenant.get("target_percentile") or 99, 6)
    return percentile if latency_name_and_key(percentile)[1] in tenant else 99


def heading(summary: Summary) -> str:
    platform = summary["platform"]
    return (
        f"{summary['scenario']} on {platform['name']} ({platform['llc']} LLC), "
        f"{seconds(summary['measured_seconds'])} measured"
    )


def _sampled(one_set_in: float) -> str:
    """It is a float only as the mean of runs that took different samples."""
    if isinstance(one_set_in, float):
        return f"1 set in {one_set_in:.3g} on average"
    return "every set" if one_set_in == 1 else f"1 set in {one_set_in}"


def method(summary: Summary) -> str:
    """How the figures were made."""
    if host := summary.get("host"):
        how = "Observed in a dry run" if host["dry_run"] else "Measured"
        lacks = f" It lacks {', '.join(host['lacks'])}." if host["lacks"] else ""
        return f"{how} on {host['cpu']}, Linux {host['kernel']}.{lacks}"
    if logs := summary.get("logs"):
        return f"Measured by {', '.join(dict.fromkeys(log['format'] for log in logs))}."
    sampling = summary["sampling"]
    by_socket = [
        f"{_sampled(sets)}, {shown(share, percent)} of the time"
        for sets, share in zip(sampling["one_set_in"], sampling["simulated_share"], strict=True)
    ]
    how = "; ".join(by_socket) if len(set(by_socket)) > 1 else by_socket[0]
    simulated = "Simulated exactly" if summary["exact"] else f"Simulated {how}"
    return f"{simulated}. Slice hash: {summary['platform']['slice_hash']}."


# By heading, the key in a row of a summary's `jobs`, and its form.
JOB_COLUMNS: dict[str, tuple[str, Format]] = {
    "cores": ("cores", count),
    "queued": ("queue_seconds", lambda seconds: f"{seconds:.1f} s"),
    "ways": ("ways", count),
    "IPC": ("ipc", two_places),
    "IPCE": ("ipce", percent),
    "LLC miss": ("llc_miss_ratio", percent),
    "on target": ("time_on_target", percent),
}
