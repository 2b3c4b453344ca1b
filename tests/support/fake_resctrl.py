"""resctrl's rules, in memory. test_host_resctrl.py holds it to transcripts of real kernels."""

import errno
import os
import re
from dataclasses import dataclass, field

from waylab.backends.host.linux.topology import format_cpus

EVENTS = "llc_occupancy", "mbm_total_bytes", "mbm_local_bytes"
WAY_BYTES = 2 * 2**20


@dataclass
class FakeGroup:
    schemata: dict = field(default_factory=dict)
    cpus: set = field(default_factory=set)
    mode: str = "shareable"


def lowest_run(bits):
    return bits & ~(bits + (bits & -bits))


def parent_of(group):
    return f"/{group}".partition("/mon_groups/")[0].lstrip("/")


class FakeResctrl:
    def __init__(self, domains, cpus, threads, ways=11, caches=("L3",), mba="%", monitors=128):
        """`threads()` gives those that are alive. Without `caches` and `mba`, it only monitors."""
        self.domains, self.online, self.living = domains, set(cpus), threads
        self.ways, self.caches, self.mba, self.monitors = ways, caches, mba, monitors
        self.full, self.io_ways = (1 << ways) - 1, 3 << ways - 2
        self.version, self.writer, self.status = (6, 12), os.getpid(), ""
        self.groups = {"": FakeGroup(self._defaults(), set(cpus))}
        self.members = {}  # the group of each thread that is not simply in the root
        self.counts = {}  # by group, domain and event

    def names(self, path):
        prefix = f"{path}/" if path else ""
        below = (each.removeprefix(prefix) for each in self._paths() if each.startswith(prefix))
        return sorted({each.partition("/")[0] for each in below} - {""})

    def is_folder(self, path):
        return path in self.groups or any(each.startswith(f"{path}/") for each in self._paths())

    def read(self, path):
        if path.startswith("info/") and path[5:] in (info := self._info()):
            return f"{info[path[5:]]}\n"
        if found := re.fullmatch(r"(.*?)/?mon_data/mon_L3_(\d+)/(\w+)", path):
            self._group(found[1])
            return f"{self.counts.get((found[1], int(found[2]), found[3]), 0)}\n"
        name, _, file = path.rpartition("/")
        group = self._group(name)
        if file == "tasks":
            homes = ((thread, self.members.get(thread, "")) for thread in sorted(self.living()))
            return "".join(f"{each}\n" for each, home in homes if name in (home, parent_of(home)))
        if file in ("schemata", "size") and group.schemata:
            return "".join(self._line(file, *each) for each in group.schemata.items())
        mask = f"{sum(1 << cpu for cpu in group.cpus):x}"
        if file in (simple := {"cpus": mask, "cpus_list": format_cpus(group.cpus)}):
            return f"{simple[file]}\n"
        return f"{group.mode}\n" if file == "mode" else self._fail(errno.ENOENT)

    def write(self, path, text):
        name, _, file = path.rpartition("/")
        self._group(name)
        if file in ("schemata", "mode"):
            if not text.endswith("\n"):
                self._fail(errno.EINVAL)
            self.status, text = "", text[:-1]
        getattr(self, f"_write_{file}")(name, text)

    def make(self, path):
        if self.is_folder(path):
            self._fail(errno.EEXIST)
        is_monitor = re.fullmatch(r"([^/]+/)?mon_groups/[^/]+", path) and self.monitors
        if not is_monitor and ("/" in path or not self._closids()):
            self._fail(errno.EPERM)
        self._group(parent_of(path) if is_monitor else "")
        if not is_monitor and len(self._classes()) == self._closids():
            self._fail(errno.ENOSPC, "Out of CLOSIDs")
        if len(self.groups) == self.monitors:
            self._fail(errno.ENOSPC, "Out of RMIDs")
        schemata = {} if is_monitor else self._defaults()
        for cache in schemata.keys() & self.caches:
            for domain in self.domains:
                taken = self._bits(cache, domain, "exclusive")
                schemata[cache][domain] = lowest_run(self.full & ~taken)
        self.groups[path] = FakeGroup(schemata)

    def remove(self, path):
        if path not in self.groups:
            self._fail(errno.EPERM if self.is_folder(path) else errno.ENOENT)
        heir = "" if parent_of(path) == path else parent_of(path)
        gone = {name for name in self.groups if path in (name, parent_of(name))}
        self.groups[heir].cpus |= self.groups[path].cpus
        self.groups = {name: group for name, group in self.groups.items() if name not in gone}
        self.members = {t: heir if home in gone else home for t, home in self.members.items()}
        self.counts = {key: count for key, count in self.counts.items() if key[0] not in gone}

    def _fail(self, number, words=None):
        self.status += f"{words}\n" if words else ""
        raise OSError(number, os.strerror(number))

    def _group(self, name):
        return self.groups[name] if name in self.groups else self._fail(errno.ENOENT)

    def _classes(self):
        return {name: group for name, group in self.groups.items() if parent_of(name) == name}

    def _closids(self):
        return 8 if self.mba else 16 // len(self.caches) if self.caches else 0

    def _defaults(self):
        top = {"MB": 100 if self.mba == "%" else 2**32 - 1} if self.mba else {}
        tops = top | dict.fromkeys(self.caches, self.full)
        return {name: dict.fromkeys(self.domains, value) for name, value in tops.items()}

    def _bits(self, cache, domain, mode=None, but=None):
        bits = 0
        for name, group in self._classes().items():
            if name != but and mode in (None, group.mode):
                bits |= group.schemata[cache][domain]
        return bits

    def _usage(self, cache, domain):
        shared, alone = (self._bits(cache, domain, mode) for mode in ("shareable", "exclusive"))
        kinds = {"X": shared & self.io_ways, "H": self.io_ways, "S": shared, "E": alone, "0": -1}
        ways = reversed(range(self.ways))
        return "".join(next(k for k, bits in kinds.items() if bits >> way & 1) for way in ways)

    def _info(self):
        info = {"last_cmd_status": self.status.removesuffix("\n") or "ok"}
        for cache in self.caches:
            info |= {
                f"{cache}/bit_usage": ";".join(
                    f"{d}={self._usage(cache, d)}" for d in self.domains
                ),
                f"{cache}/cbm_mask": f"{self.full:x}",
                f"{cache}/min_cbm_bits": 1,
                f"{cache}/num_closids": 16 // len(self.caches),
                f"{cache}/shareable_bits": f"{self.io_ways:x}",
            } | ({f"{cache}/sparse_masks": 0} if self.version >= (6, 7) else {})
        if self.mba:
            info |= {"MB/bandwidth_gran": 10, "MB/delay_linear": 1, "MB/min_bandwidth": 10}
            info |= {"MB/num_closids": 8, "MB/thread_throttle_mode": "max"}
        if self.monitors:
            info |= {"L3_MON/max_threshold_occupancy": 131072, "L3_MON/num_rmids": self.monitors}
            info |= {"L3_MON/mon_features": "\n".join(EVENTS)}
        return info

    def _paths(self):
        yield from (f"info/{name}" for name in self._info())
        for name, group in self.groups.items():
            files = ["cpus", "cpus_list", "tasks"]
            files += ["mode", "schemata", "size"] if group.schemata else []
            if self.monitors:
                files += [f"mon_data/mon_L3_{d:02}/{e}" for d in self.domains for e in EVENTS]
                files += ["mon_groups/"] if parent_of(name) == name else []
            yield from (f"{name}/{file}".lstrip("/") for file in files)

    def _line(self, file, name, values):
        def shown(value):
            if file == "size":
                return value if name == "MB" else value.bit_count() * WAY_BYTES
            return f"{value:3}" if name == "MB" else f"{value:03x}"

        return f"{name:>6}:" + ";".join(f"{d}={shown(v)}" for d, v in values.items()) + "\n"

    def _write_schemata(self, name, text):
        staged = {}
        for line in text.split("\n"):
            resource, colon, settings = (part.strip() for part in line.partition(":"))
            if not colon or not settings:
                self._fail(errno.EINVAL, f"Missing '{resource}' value" if colon else "Missing ':'")
            if resource not in self.groups[name].schemata:
                self._fail(errno.EINVAL, f"Unknown or unsupported resource name '{resource}'")
            for setting in settings.removesuffix(";").split(";"):
                domain, equals, value = setting.partition("=")
                if not equals or not domain.isdigit():
                    self._fail(errno.EINVAL, "Missing '=' or non-numeric domain")
                if (domain := int(domain)) not in self.domains:
                    self._fail(errno.EINVAL)
                if (resource, domain) in staged:
                    self._fail(errno.EINVAL, f"Duplicate domain {domain}")
                parse = self._bandwidth if resource == "MB" else self._mask
                staged[resource, domain] = parse(value.strip(), name, resource, domain)
        for (resource, domain), value in staged.items():
            self.groups[name].schemata[resource][domain] = value

    def _bandwidth(self, text, *_):
        if not text.isdigit():
            self._fail(errno.EINVAL, f"Invalid MB value {text}")
        if self.mba != "%":
            return int(text)
        if not 10 <= int(text) <= 100:
            self._fail(errno.EINVAL, f"MB value {text} out of range [10,100]")
        return -(-int(text) // 10) * 10

    def _mask(self, text, name, cache, domain):
        if not re.fullmatch(r"(0x)?[0-9a-fA-F]+", text):
            self._fail(errno.EINVAL, f"Non-hex character in the mask {text}")
        if not 0 < (mask := int(text, 16)) <= self.full:
            self._fail(errno.EINVAL, "Mask out of range")
        if mask != lowest_run(mask):
            self._fail(errno.EINVAL, f"The mask {mask:x} has non-consecutive 1-bits")
        if mask & self._bits(cache, domain, "exclusive", but=name):
            self._fail(errno.EINVAL, "Overlaps with exclusive group")
        if self.groups[name].mode == "exclusive" and self._overlaps(mask, name, cache, domain):
            self._fail(errno.EINVAL, "Overlaps with other group")
        return mask

    def _overlaps(self, mask, name, cache, domain):
        return mask & (self.io_ways | self._bits(cache, domain, but=name))

    def _write_mode(self, name, mode):
        if mode not in ("shareable", "exclusive"):
            self._fail(errno.EINVAL, "Unknown or unsupported mode")
        for cache in self.caches if mode == "exclusive" else ():
            masks = self.groups[name].schemata[cache]
            if any(self._overlaps(mask, name, cache, domain) for domain, mask in masks.items()):
                self._fail(errno.EINVAL, "Schemata overlaps")
        self.groups[name].mode = mode

    def _write_cpus_list(self, name, text):
        cpus, group = set(), self.groups[name]
        for part in filter(None, text.strip().split(",")):
            first, last = (int(part.split("-")[end]) for end in (0, -1))
            if first > last or last > max(self.online):
                self._fail(errno.EINVAL if first > last else errno.ERANGE, "Bad CPU list/mask")
            cpus |= set(range(first, last + 1))
        if parent_of(name) != name:
            if cpus - self.groups[parent_of(name)].cpus:
                self._fail(errno.EINVAL, "Can only add CPUs to mongroup that belong to parent")
        elif not name and group.cpus - cpus:
            self._fail(errno.EINVAL, "Can't drop CPUs from default group")
        else:
            self.groups[""].cpus |= group.cpus
            for other in self.groups.values():
                other.cpus -= cpus
        group.cpus = cpus

    def _write_tasks(self, name, text):
        takes_lists = self.version >= (6, 7)
        if not takes_lists and not text.strip().isdigit():
            self._fail(errno.EINVAL)
        self.status = ""
        for word in map(str.strip, text.split(",")):
            if not word.isdigit():
                negative = re.fullmatch(r"-\d+", word)
                kind = "Invalid pid" if negative else "Task list parsing error pid"
                self._fail(errno.EINVAL, f"{kind} {word}")
            thread = int(word) or self.writer
            also = f"\nError while processing task {thread}" * takes_lists
            if thread not in self.living():
                self._fail(errno.ESRCH, f"No task {thread}{also}")
            if parent_of(name) not in (name, parent_of(self.members.get(thread, ""))):
                self._fail(errno.EINVAL, f"Can't move task to different control group{also}")
            self.members[thread] = name
