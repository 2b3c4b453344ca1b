"""What a run's scenario says of its tenants, who need have no workload."""

from dataclasses import replace
from functools import cached_property

from ...backends.plan.launch import ADOPTING_KEYS
from ...models.parsing.settings import Settings
from ...models.parsing.units import Bandwidth, Count
from ...scenarios.compile.declarations import default_priority
from ...scenarios.outline import load_outline
from ...scenarios.schema.document import Document, Tree
from ...scenarios.schema.fields import Pages
from ...scenarios.schema.keys import CpuNumbers
from ...traces.catalog import workload_kinds

_PLACING_KEYS = "cpus", "cores", "socket", "start", "stop"


class Resources(Settings):
    cpus: CpuNumbers | None = None
    cores: Count | None = None
    threads: Count | None = None
    socket: Count | None = None
    bandwidth: Bandwidth | None = None
    pages: Pages = "4K"
    secure: bool = False

    @property
    def has_huge_pages(self) -> bool:
        """Transparent ones may be small."""
        return self.pages in ("2M", "1G")

    @property
    def most_bytes_per_second(self) -> float | None:
        """Its limit in GB/s, which no counter records."""
        return self.bandwidth if isinstance(self.bandwidth, float) else None


class Declared(dict[str, Tree]):
    """Each tenant's keys, as they are written."""

    def __init__(self, document: Document) -> None:
        super().__init__(document.tree.get("tenants") or {})
        self._document = document
        policy = document.tree.get("policy")
        self.policy_name = policy.get("name") if isinstance(policy, dict) else None

    def resources(self, name: str) -> Resources:
        keys = {key: each for key, each in self[name].items() if key in Resources.model_fields}
        return self._document.parse(Resources, keys, ("tenants", name))

    def is_critical(self, name: str, has_known_requests: bool) -> bool:
        """At any time of the run."""
        kind, keys = workload_kinds().get(self._kind(name)), self[name]
        serves = has_known_requests or bool(keys.get("target_latency"))
        first = keys.get("priority") or default_priority(kind, serves)
        events = self._document.tree.get("events") or ()
        later = (event["set"].get(f"tenants.{name}.priority") for event in events)
        return any(each not in (None, "best-effort") for each in (first, *later))

    def does_io(self, name: str) -> bool:
        kind = workload_kinds().get(self._kind(name))
        usual = bool(kind and kind.does_io and kind.usual_priority != "critical")
        return str(self[name].get("io", usual)).lower() == "true"

    def is_switch(self, name: str) -> bool:
        return "switch" in (self[name].get("priority"), self._kind(name))

    def is_confined(self, name: str) -> bool:
        """By its own keys, or by those of its group."""
        group = self[name].get("group")
        sharers = [self[name], *(e for e in self.values() if group and e.get("group") == group)]
        return any(keys.get(key) for keys in sharers for key in ("mask", "ways", "bandwidth"))

    def has_unknown_cpus(self, name: str) -> bool:
        """It runs without waylab, and lists none."""
        is_running = any(self[name].get(key) for key in (*ADOPTING_KEYS, "everything_else"))
        return is_running and not self.resources(name).cpus

    @cached_property
    def laid_out_cpus(self) -> dict[str, list[int]]:
        """Those that the run gave each tenant that has only a number of `cores`."""
        tenants = {n: {k: own[k] for k in _PLACING_KEYS if k in own} for n, own in self.items()}
        tree = {"platform": self._document.tree["platform"], "tenants": tenants}
        outline, _ = load_outline(replace(self._document, tree=tree), self._document.name, {})
        placed = (plan.tenant for plan in outline.timeline.plans)
        return {each.name: [*each.cpus] for each in placed if not self.has_unknown_cpus(each.name)}

    def _kind(self, name: str) -> str:
        return str((self[name].get("workload") or {}).get("kind", ""))
