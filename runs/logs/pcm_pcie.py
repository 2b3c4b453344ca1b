"""What `pcm-pcie -e` writes: for each socket, a row of totals, of misses and of hits."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ...models import Duration, InputError
from ...models.parsing.text_table import find_table
from ...models.platform import Platform
from .counter_log import CounterLog, Subject

_DEFAULT_INTERVAL = Duration("1s")
_LABEL = re.compile(r"\s*\((total|miss|hit|aggregate)\)", re.IGNORECASE)
_COLUMNS = {"write": {"itom", "itomcachenear", "rfo"}, "read": {"pcirdcur", "pcierdcur"}}
_ZEROS = {"K": "000", "M": "000000", "G": "000000000", "T": "000000000000", "": ""}
_OUTCOMES = {"hit": "hits", "miss": "misses"}


def read_pcm_pcie(
    file: Path, lines: list[str], interval: Duration | None, platform: Platform
) -> CounterLog | None:
    table = find_table(file, _with_separators(lines), lambda names: {"skt", "itom"} <= {*names})
    if not table:
        return None
    log, samples = CounterLog(file, "pcm-pcie"), Counter[tuple[int, str]]()
    counts = [name for names in _COLUMNS.values() for name in sorted(names)]
    for labelled in table.rows((), counts, lambda line: table.separator not in line):
        label = _LABEL.search(" ".join(labelled.cells.values()))
        if not (outcome := label and _OUTCOMES.get(label[1].lower())):
            continue
        row = replace(labelled, cells={k: _LABEL.sub("", v) for k, v in labelled.cells.items()})
        socket = int(row.number("skt"))
        for direction, columns in _COLUMNS.items():
            if present := columns & row.cells.keys():
                series = log.counters[Subject(socket=socket), f"ddio_{direction}_{outcome}"]
                series[samples[socket, outcome]] = sum(map(row.number, present))
        samples[socket, outcome] += 1
    if not samples:
        raise InputError(f"{file}: no row is marked (Hit) or (Miss); record with pcm-pcie -e")
    log.space_evenly(max(samples.values()), interval or _DEFAULT_INTERVAL)
    if not interval:
        log.warnings.append("it has no times, so samples are taken as 1s; --interval sets that")
    return log


def _with_separators(lines: list[str]) -> list[str]:
    """Without -csv only the header has bars, and counts are written as 7677 K."""

    def separated(line: str) -> str:
        if not (row := re.fullmatch(r"((?:\s+\d+(?: [KMGT])?)+)\s*(\(\w+\))?\s*", f" {line}")):
            return line
        counts = re.findall(r"(\d+)(?: ([KMGT]))?", row[1])
        return "|".join(digits + _ZEROS[prefix] for digits, prefix in counts) + (row[2] or "")

    return list(map(separated, lines)) if any(re.match(r"Skt +\|", n) for n in lines) else lines
