"""The bundled policies. Each is named after its file, with hyphens for underscores."""

from ..models.plugins import defined_in
from .policy import Policy


def bundled_policies() -> dict[str, type[Policy]]:
    return {
        found.__module__.rpartition(".")[2].replace("_", "-"): found
        for found in defined_in(__package__, Policy)
    }
