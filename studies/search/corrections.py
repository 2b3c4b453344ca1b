"""How far the estimate is off for an allocation, given its errors for those that were simulated.

Each tenant's error is a Gaussian process. Allocations are alike for a tenant if it has about as
many ways, shares them with the same others, and is expected to be as slow.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ...traces.workloads.profile_fit import Vector

# Differences at which errors are only loosely alike. The first two are of logarithms.
_SLOWDOWN_SCALE, _WAYS_SCALE, _SHARING_SCALE = 0.25, 0.8, 1.0
_COMMON_VARIANCE, _NOISE_VARIANCE = 0.5, 0.01  # against 1 for the part that varies


def traits_of(spans: Vector, slowdowns: Vector) -> Vector:
    """By allocation, tenant and trait. `spans` are as the estimator gives them."""
    own, others = spans[:, : slowdowns.shape[1], None], spans[:, None]
    ways = np.maximum(own[..., 1] - own[..., 0], 1)
    shared = np.minimum(own[..., 1], others[..., 1]) - np.maximum(own[..., 0], others[..., 0])
    return np.dstack(
        [
            np.log(slowdowns) / _SLOWDOWN_SCALE,
            np.log(ways) / _WAYS_SCALE,
            np.maximum(shared, 0) / ways / _SHARING_SCALE,
        ]
    )


def expected_errors(traits: Vector, seen: Vector, errors: Vector) -> Vector:
    """By allocation and tenant, if allocations with the traits `seen` had these `errors`."""
    tenants = range(errors.shape[1])
    by_tenant = (_weights(traits[:, n], seen[:, n])[0] @ errors[:, n] for n in tenants)
    return np.column_stack(list(by_tenant))


def doubts(traits: Vector, seen: Vector) -> Vector:
    """By allocation and tenant: near 0 for what was seen, and about 1 for what is unlike it."""
    by_tenant = (_weights(traits[:, n], seen[:, n])[1] for n in range(traits.shape[1]))
    return np.column_stack(list(by_tenant))


def _weights(traits: Vector, seen: Vector) -> Sequence[Vector]:
    """Of each error that was seen, and the deviation that is left."""
    among_seen = _covariances(seen, seen) + _NOISE_VARIANCE * np.eye(len(seen))
    with_seen = _covariances(traits, seen)
    weights = with_seen @ np.linalg.inv(among_seen)
    left = 1 + _COMMON_VARIANCE - (weights * with_seen).sum(axis=1)
    return weights, np.sqrt(np.maximum(left, 0))


def _covariances(one: Vector, other: Vector) -> Vector:
    covariances: Vector = _COMMON_VARIANCE + np.exp(-cdist(one, other, "sqeuclidean") / 2)
    return covariances
