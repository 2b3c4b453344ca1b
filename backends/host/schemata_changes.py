"""Comparing and combining schemata, each of which may hold only some of a group's values."""

from .linux.resctrl import Schemata, format_schemata


def differing(wanted: Schemata, found: Schemata) -> Schemata:
    changes = {
        resource: {each: value for each, value in values.items() if found[resource][each] != value}
        for resource, values in wanted.items()
    }
    return {resource: values for resource, values in changes.items() if values}


def merged(earlier: Schemata, later: Schemata) -> Schemata:
    return {key: earlier.get(key, {}) | later.get(key, {}) for key in earlier | later}


def in_one_line(schemata: Schemata) -> str:
    return " ".join(format_schemata(schemata).split())
