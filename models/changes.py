"""How two allocations differ in what tenants and devices get, whatever their groups are called."""

from .allocation import Allocation


def changes(before: Allocation, after: Allocation) -> list[str]:
    """Such as `web mask: 0x003 -> 0x007`."""
    if before == after:
        return []
    old, new = _settings(before), _settings(after)
    return [
        f"{' '.join(key).lstrip()}: {old.get(key, 'none')} -> {new.get(key, 'none')}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]


def _settings(allocation: Allocation) -> dict[tuple[str, str], str]:
    found = {}
    for index, socket in enumerate(allocation.sockets):
        whose = "DDIO" if len(allocation.sockets) == 1 else f"socket {index} DDIO"
        found["", f"{whose} mask"] = str(socket.ddio)
        for group in socket.groups:
            for name in group.tenants:
                found[name, "mask"] = str(group.mask)
                sharers = sorted({*group.tenants} - {name}) if group.most_bytes_per_second else ()
                shared = f" with {', '.join(sharers)}" if sharers else ""
                found[name, "bandwidth"] = group.written_bandwidth + shared
                found[name, "CPUs"] = ",".join(map(str, allocation.cpus.get(name, ())))
                found[name, "paused"] = "yes" if name in allocation.paused else "no"
    for stressor in allocation.stressors:
        found[stressor.beside, f"{stressor.kind} stressor"] = ",".join(map(str, stressor.cpus))
    return found
