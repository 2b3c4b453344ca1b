"""Cache-allocation policies, and all that is needed to write one."""

from ..models import Allocation, Decision, Duration, Need, Observation, WayMask
from .policy import Policy
from .probes.allocation_search import AllocationOptions, AllocationProbe
from .probes.probe import Probe, Procedure, hold
from .probes.sensitivity_search import SensitivityOptions, SensitivityProbe
from .transitions import StateMachine, Transition

__all__ = [
    "Allocation",
    "AllocationOptions",
    "AllocationProbe",
    "Decision",
    "Duration",
    "Need",
    "Observation",
    "Policy",
    "Probe",
    "Procedure",
    "SensitivityOptions",
    "SensitivityProbe",
    "StateMachine",
    "Transition",
    "WayMask",
    "hold",
]
