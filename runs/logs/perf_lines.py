"""One line of `perf stat`, as text, CSV or JSON, in any locale."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from .counter_log import Subject

_VALUE = r"<not counted>|<not supported>|\d{1,30}(?:[.,]\d+)?"
_TEXT = re.compile(
    r" *(?:(?P<time>\d{1,9}[.,]\d{9}|summary) +)?"
    r"(?:CPU(?P<cpu>\d{1,4}) +|(?P<group>[SN]\d[-\w]*) +\d+ +|(?P<thread>\S.{0,15}?-\d{1,7}) +)?"
    r"(?P<value><not counted>|<not supported>|\d{1,30}(?:[^\w ]\d{2,3}| \d{3}){0,9}) +"
    r"(?:(?P<unit>msec|ns|[KMG]i?B|Bytes|Joules) +)?(?P<event>[a-zA-Z]\S*(?: \[\w+\])?)"
    r"(?: +(?P<cgroup>[^\s#(]\S*))?"
    r"(?: +#.*?)?(?: +\( *\+-[^)]*\))?(?: +\( *(?P<percent>\d+)[.,]\d+%\))?\s*"
)


class Count(NamedTuple):
    time: str  # seconds, `summary`, or empty without -I
    subject: Subject
    event: str
    unit: str
    value: float | None  # None if it was not counted
    idle: bool  # not counted because nothing ran


Parser = Callable[[str], Count | None]


def parser_for(line: str) -> Parser | None:
    if line.lstrip().startswith("Performance counter stats"):
        return _parse_text
    parsers = _parse_json, *map(_csv_parser, ",;\t|"), _parse_timed_text
    return next((parse for parse in parsers if parse(line)), None)


def _parse_timed_text(line: str) -> Count | None:
    return count if (count := _parse_text(line)) and count.time else None


def _parse_text(line: str) -> Count | None:
    """A fraction has two digits, so any other mark parts thousands."""
    if not (found := _TEXT.fullmatch(line)) or found["event"] == "seconds":
        return None
    parts = found.groupdict("")
    if not parts["value"].startswith("<"):
        parts["value"] = re.sub(r"\D(?=\d{3}|\d\d\D)", "", parts["value"])
    return _count(**parts | {"percent": parts["percent"] or "100"})


def _csv_parser(separator: str) -> Parser:
    """Nothing is quoted, so decimal commas and the commas of a raw event look like separators."""
    gap, cell = re.escape(separator), f"[^{re.escape(separator)}]"
    point = r"\." if separator == "," else "[.,]"
    shape = re.compile(
        rf"\s*(?:(?P<time>\d{{1,9}}{point}\d+|summary){gap})?"
        rf"(?:CPU(?P<cpu>\d{{1,4}}){gap}|(?P<group>[SN]\d[-\w]*){gap}\d+{gap}"
        rf"|(?P<thread>{cell}*-\d{{1,7}}){gap})?"
        rf"(?P<value>{_VALUE}){gap}(?P<unit>(?!\d){cell}*){gap}"
        rf"(?P<event>[\w.-]+/[^/]*/\w*|{cell}+){gap}"
        rf"(?:(?P<cgroup>(?!\d[\d.,]*%?{gap}){cell}*){gap})??(?:\d+[.,]\d+%{gap})?"
        rf"\d+{gap}(?P<percent>\d+)(?:[.,]\d+)?(?:{gap}|\s*$)"
    )
    return lambda line: _count(**found.groupdict("")) if (found := shape.match(line)) else None


def _parse_json(line: str) -> Count | None:
    try:
        valid = re.sub(r'(" ?: ?\d+),(\d+)', r"\1.\2", line)  # perf writes the locale's commas
        keys = json.loads(valid, parse_float=str, parse_int=str)
        groupings = "core", "cache", "cluster", "die", "socket", "node"
        group = next((keys[key] for key in groupings if key in keys), "")
        return _count(
            time=keys.get("interval", ""),
            cpu=keys.get("cpu", ""),
            group=group,
            thread=keys.get("thread", ""),
            value=keys["counter-value"],
            unit=keys.get("unit", ""),
            event=keys["event"],
            cgroup=keys.get("cgroup", ""),
            percent=keys.get("pcnt-running", "0"),
        )
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None


def _count(
    *,
    time: str,
    cpu: str,
    group: str,
    thread: str,
    value: str,
    unit: str,
    event: str,
    cgroup: str,
    percent: str,
) -> Count | None:
    if not re.fullmatch(_VALUE, value) or not re.fullmatch(r"\d{1,9}([.,]\d+)?|summary|", time):
        return None
    return Count(
        time.replace(",", "."),
        _subject(cpu, group, thread, cgroup.strip()),
        event.strip(),
        unit.strip(),
        None if value.startswith("<") else float(value.replace(",", ".")),
        idle=value == "<not counted>" and percent.startswith("100"),
    )


@cache
def _subject(cpu: str, group: str, thread: str, cgroup: str) -> Subject:
    socket = re.match(r"S(\d{1,3})", group)
    return Subject(
        cpus=(int(cpu),) if cpu else (),
        pids=(int(thread.rpartition("-")[2]),) if thread else (),
        cgroup=cgroup.strip("/") or cgroup[:1],
        core="" if socket and socket[0] == group else group,
        socket=int(socket[1]) if socket else None,
        thread_name=thread.rpartition("-")[0].strip(),
    )
