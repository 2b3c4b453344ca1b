"""Cache-allocation policies, and all that is needed to write one."""

from ..models import Allocation, Decision, Duration, Need, Observation, WayMask
from .allocation_probe import AllocationOptions, AllocationProbe
from .policy import Policy
from .probe import Probe, Procedure, hold
from .sensitivity_probe import SensitivityOptions, SensitivityProbe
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
