"""A control group's masks, bandwidth limits and mode."""

import errno
from functools import reduce
from operator import or_

from ...host.linux.resctrl import ROOT, Schemata
from ..tree import os_error
from .groups import GroupTable
from .hardware import RdtHardware
from .parsing import SPACE, parse_unsigned
from .status import CommandStatus

BANDWIDTH_STEP = 10


def _lowest_run(bits: int) -> int:
    return bits & ~(bits + (bits & -bits))


class SchemataRules:
    def __init__(self, hardware: RdtHardware, groups: GroupTable, status: CommandStatus) -> None:
        self._hardware, self._groups, self._status = hardware, groups, status

    def initial(self) -> Schemata:
        """A new group has the lowest run of the ways that no exclusive group holds."""
        hardware = self._hardware

        def value(resource: str, domain: int) -> int:
            if resource == "MB":
                return 100 if hardware.mba == "%" else 2**32 - 1
            return _lowest_run(hardware.full_mask & ~self._held(domain, "exclusive"))

        return {
            resource: {domain: value(resource, domain) for domain in hardware.domains}
            for resource in hardware.closids_by_resource
        }

    def show(self, name: str, as_size: bool) -> str:
        width = max(-(-self._hardware.ways // 4), 3 if self._hardware.mba else 0)

        def shown(resource: str, value: int) -> str:
            if as_size:
                return str(value if resource == "MB" else value.bit_count() * way_bytes)
            return f"{value:{width}}" if resource == "MB" else f"{value:0{width}x}"

        way_bytes, lines = self._hardware.way_bytes, []
        for resource, values in self._groups.by_name[name].schemata.items():
            settings = (f"{domain}={shown(resource, value)}" for domain, value in values.items())
            lines.append(f"{resource:>6}:{';'.join(settings)}\n")
        return "".join(lines)

    def bit_usage(self, cache: str) -> str:
        def letters(domain: int) -> str:
            io, shared = self._hardware.shareable_bits, self._held(domain, "shareable", cache=cache)
            alone = self._held(domain, "exclusive", cache=cache)
            kinds = {"X": shared & io, "H": io, "S": shared, "E": alone, "0": -1}
            ways = reversed(range(self._hardware.ways))
            return "".join(next(k for k, bits in kinds.items() if bits >> way & 1) for way in ways)

        return ";".join(f"{domain}={letters(domain)}" for domain in self._hardware.domains)

    def write(self, name: str, text: str) -> None:
        """All of it, or nothing."""
        schemata = self._groups.by_name[name].schemata
        staged: dict[tuple[str, int], int] = {}
        for line in text.split("\n"):
            resource, colon, settings = line.partition(":")
            resource = resource.strip(SPACE)
            if not settings:
                raise self._invalid(f"Missing '{resource}' value" if colon else "Missing ':'")
            if resource not in schemata:
                raise self._invalid(f"Unknown or unsupported resource name '{resource}'")
            for setting in settings.removesuffix(";").split(";"):
                domain, value = self._split(setting)
                if (resource, domain) in staged:
                    raise self._invalid(f"Duplicate domain {domain}")
                staged[resource, domain] = (
                    self._bandwidth(value) if resource == "MB" else self._mask(value, name, domain)
                )
        for (resource, domain), number in staged.items():
            schemata[resource][domain] = number

    def write_mode(self, name: str, mode: str) -> None:
        group = self._groups.by_name[name]
        if mode == "pseudo-locksetup":
            raise self._invalid(
                "Cannot pseudo-lock default group"
                if name == ROOT
                else "Pseudo-locking not supported"
            )
        if mode not in ("shareable", "exclusive"):
            raise self._invalid("Unknown or unsupported mode")
        if mode == "exclusive":
            if not self._hardware.caches:
                raise self._invalid("Cannot be exclusive without CAT/CDP")
            masks = (each for c in self._hardware.caches for each in group.schemata[c].items())
            if any(self._overlaps(mask, name, domain) for domain, mask in masks):
                raise self._invalid("Schemata overlaps")
        group.mode = mode

    def _split(self, setting: str) -> tuple[int, str]:
        written, equals, value = setting.partition("=")
        domain = self._number(written * bool(equals), 10, 64, "Missing '=' or non-numeric domain")
        if domain not in self._hardware.domains:
            raise os_error(errno.EINVAL)
        return domain, value.strip(SPACE)

    def _bandwidth(self, text: str) -> int:
        value = self._number(text, 10, 32, f"Invalid MB value {text}")
        if self._hardware.mba != "%":
            return value
        if not BANDWIDTH_STEP <= value <= 100:
            raise self._invalid(f"MB value {value} out of range [{BANDWIDTH_STEP},100]")
        return -(-value // BANDWIDTH_STEP) * BANDWIDTH_STEP

    def _mask(self, text: str, name: str, domain: int) -> int:
        mask = self._number(text, 16, 64, f"Non-hex character in the mask {text}")
        if not 0 < mask <= self._hardware.full_mask:
            raise self._invalid("Mask out of range")
        if mask != _lowest_run(mask):
            raise self._invalid(f"The mask {mask:x} has non-consecutive 1-bits")
        if mask & self._held(domain, "exclusive", but=name):
            raise self._invalid("Overlaps with exclusive group")
        if self._groups.by_name[name].mode == "exclusive" and self._overlaps(mask, name, domain):
            raise self._invalid("Overlaps with other group")
        return mask

    def _overlaps(self, mask: int, name: str, domain: int) -> bool:
        return bool(mask & (self._hardware.shareable_bits | self._held(domain, but=name)))

    def _held(
        self, domain: int, mode: str | None = None, but: str | None = None, cache: str | None = None
    ) -> int:
        """The ways of the groups in that mode. Under CDP, for both code and data by default."""
        masks = (
            values[domain]
            for name, group in self._groups.controls.items()
            if name != but and mode in (None, group.mode)
            for resource, values in group.schemata.items()
            if resource != "MB" and cache in (None, resource)
        )
        return reduce(or_, masks, 0)

    def _number(self, text: str, base: int, bits: int, problem: str) -> int:
        try:
            return parse_unsigned(text, base, bits)
        except OSError:
            raise self._invalid(problem) from None

    def _invalid(self, message: str) -> OSError:
        return self._status.refuse(errno.EINVAL, message)
