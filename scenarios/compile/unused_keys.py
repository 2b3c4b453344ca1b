"""Warnings of keys that are legal but change nothing, as when the key that they need is missing.

They are no errors, since `--set` or a sweep may turn that other key off.
"""

from collections.abc import Iterator, Mapping, Sequence

from ...backends.plan.timeline import SetDdio, Timeline
from ...traces.workload import Workload
from ..schema.keys import ScenarioSettings


def unused_keys(
    settings: ScenarioSettings, workloads: Mapping[str, Sequence[Workload]], timeline: Timeline
) -> Iterator[str]:
    """`workloads` has each tenant's, in every form that the file and its events give it."""
    for name, forms in workloads.items():
        yield from _of_workload(f"tenants.{name}.workload", forms)
    yield from _of_ddio(timeline)
    if end := settings.duration:
        times = {f"events[{number}]": each.at for number, each in enumerate(settings.events)}
        times |= {f"tenants.{name}": each.start for name, each in settings.tenants.items()}
        if late := [key for key, at in times.items() if at >= end]:
            more = f" and {len(late) - 1} more" * (len(late) > 1)
            yield f"the run ends at {end}, too soon for {late[0]}{more}"


def _of_workload(path: str, forms: Sequence[Workload]) -> Iterator[str]:
    """A stored scenario spells out every default, so only other values count."""
    unmet: dict[str, str] = {}
    used = set()
    for form in forms:
        needs = form.unmet_needs()
        for name, field in type(form).model_fields.items():
            if name not in needs:
                used.add(field.alias or name)
            elif getattr(form, name) != field.get_default(call_default_factory=True):
                unmet[field.alias or name] = needs[name]
    yield from (
        f"{path}.{key} has no effect {why}" for key, why in unmet.items() if key not in used
    )


def _of_ddio(timeline: Timeline) -> Iterator[str]:
    if any(each.mask for each in timeline.events if isinstance(each, SetDdio)):
        return
    devices = (plan.workload.device for plan in timeline.plans if plan.workload)
    if any(each and each.ddio_mode in ("on", "headers") and not each.ddio_mask for each in devices):
        yield (
            "DDIO's `mode` has no effect while DDIO has no ways, and it starts with none on "
            f"{timeline.platform.name}"
        )
