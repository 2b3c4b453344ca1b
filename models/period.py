"""Parts of a run in which its tenants do the same."""

from typing import NamedTuple


class Stretch(NamedTuple):
    """It lasts until the next one starts. A period that comes round again has several."""

    start_ns: int
    period: int | None  # None: too short to judge
