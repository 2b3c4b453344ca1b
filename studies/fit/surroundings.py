"""What the estimates need to know of the ways that a tenant fills."""

from typing import NamedTuple

import numpy as np

from ...traces.workloads.profile_fit import Vector

WINDOWS_SECONDS = np.append(0, np.geomspace(1e-5, 30, 56))
BIMODAL_RULES = "bimodal", "duelling"


class Surroundings(NamedTuple):
    """By default the tenant is alone, and has always been."""

    turnover_seconds: float = np.inf  # in which everyone's misses would refill its ways
    age_seconds: float = np.inf  # for which a simulation has been filling them
    pressure_bytes: Vector = 0 * WINDOWS_SECONDS  # that others hold, if lines live for each window
