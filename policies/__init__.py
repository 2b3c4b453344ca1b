"""Cache-allocation policies, and all that is needed to write one."""

from ..models import Allocation, Decision, Duration, Need, Observation, WayMask
from .policy import Policy
from .probe import Probe, Procedure, hold
from .transitions import StateMachine, Transition

__all__ = [
    "Allocation",
    "Decision",
    "Duration",
    "Need",
    "Observation",
    "Policy",
    "Probe",
    "Procedure",
    "StateMachine",
    "Transition",
    "WayMask",
    "hold",
]
