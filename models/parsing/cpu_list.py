"""Lists of CPUs in the kernel's form: `0-3,8`."""

from collections.abc import Iterable
from itertools import groupby


def parse_cpus(text: str) -> list[int]:
    spans = (part.split("-") for part in text.strip().split(",") if part)
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def format_cpus(cpus: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(cpus)), key=lambda entry: entry[1] - entry[0])
    spans = ([cpu for _, cpu in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
