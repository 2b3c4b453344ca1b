"""Short runs of one forwarder, and of whatever a test adds."""

from waylab.scenarios import load, run


def scenario(cores=1, more=(), **workload):
    keys = {"kind": "forwarder", "rate": "10Gbps", "packet": "1500B"} | workload
    tenant = {"cores": cores, "pages": "1G", "workload": {k: v for k, v in keys.items() if v}}
    timing = {"duration": "8ms", "warmup": "4ms", "platform.core.pause": "0s"}
    return load("ring-size", timing | {"tenants": {"app": tenant}} | dict(more))


def summary(cores=1, more=(), **workload):
    return run(scenario(cores, more, **workload))


def app(cores=1, more=(), **workload):
    return summary(cores, more, **workload)["tenants"]["app"]


def packets_per_second(gigabits, size_bytes):
    return gigabits * 1e9 / ((size_bytes + 20) * 8)


def device_writes(result):
    return result["ddio"]["write_hits"] + result["ddio"]["write_misses"]


SWITCH = {"tenants.switch": {"ways": 2, "workload": {"kind": "switch"}}}
