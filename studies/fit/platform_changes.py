"""The few values of a platform that counters can show to be wrong."""

from typing import Any

from ...models.platform import Platform
from ...scenarios.schema.document import Tree
from ..search.uncertainty import CHOICES, scaled, written_value

_REPLACEMENT, _MEMORY_LATENCY = "llc.replacement", "memory.loaded_latency"
_FITTED_WITH = "llc.latency", _MEMORY_LATENCY, "core.hidden_cycles", _REPLACEMENT


def fitted_values(platform: Platform) -> Tree:
    """Those that workloads are fitted with. Trials that changed them alone would no longer agree
    with the counters."""
    open_keys = (key for key in _FITTED_WITH if key not in platform.basis.measured)
    return {f"platform.{key}": written_value(platform, key) for key in open_keys}


def with_other_replacements(platform: Platform) -> list[Platform]:
    """None unless its own rule is only assumed."""
    is_open = _REPLACEMENT not in (*platform.basis.measured, *platform.basis.derived)
    rules = (rule for rule in CHOICES[_REPLACEMENT] if is_open and rule != platform.llc.replacement)
    return [_with_fitted(platform, _REPLACEMENT, rule) for rule in rules]


def with_slower_memory(platform: Platform, scale: float) -> Platform:
    latencies = scaled(written_value(platform, _MEMORY_LATENCY), scale)
    return _with_fitted(platform, _MEMORY_LATENCY, latencies)


def _with_fitted(platform: Platform, key: str, value: Any) -> Platform:
    tree, (part, name) = platform.model_dump(mode="json", exclude_none=True), key.split(".")
    tree[part][name] = value
    tree["basis"] = {kind: [k for k in keys if k != key] for kind, keys in tree["basis"].items()}
    tree["basis"]["fitted"].append(key)
    return Platform.model_validate(tree)
