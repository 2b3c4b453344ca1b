"""How long a fitted scenario runs before it is counted, so that its caches have settled."""

from math import inf

from numpy import fmax

from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from .observed import Point

LEAST_MS, MOST_MS = 10, 1000
# Of the LLC before anything is counted: by the slowest tenant that matters, and by all together.
_FEWEST_FILLS, _ENOUGH_FILLS, _CHEAP_FILLS = 1.5, 4, 40
_LEAST_REFERENCES = 1e6  # a second, of a tenant that matters
_BIMODAL_SLOWNESS = 8


def usual_warmup_ms(point: Point, platform: Platform) -> int:
    """A tenant that is given room misses less and so fills it ever more slowly."""
    limits = platform.limits()
    flows = [fmax(each.references, each.misses) for each in point.tenants.values()]
    flows = [each for each in flows if each > _LEAST_REFERENCES] or [inf]
    cheap = min(_CHEAP_FILLS / sum(flows), _ENOUGH_FILLS / min(flows))
    lines = limits.ways * limits.way_bytes / LINE_BYTES
    fill_ms = 1000 * lines * max(_FEWEST_FILLS / min(flows), cheap)
    return round(min(max(fill_ms, LEAST_MS), MOST_MS))


def bimodal_warmup_ms(point: Point, platform: Platform) -> int:
    """Such a rule keeps few new lines, so a working set wins its room from a stream only slowly.

    The caches are not known to be older than the log, which matters for that of a simulation.
    """
    usual_ms = usual_warmup_ms(point, platform)
    age_ms = 1000 * (point.began_seconds + point.held_seconds / 2)
    return max(round(min(_BIMODAL_SLOWNESS * usual_ms, age_ms, MOST_MS)), usual_ms)
