from collections.abc import Iterator

import numpy as np

from ...models import _native
from ...models.parsing.units import LINE_BYTES, MIB
from ...models.slice_hash import slice_hash_for
from ...scenarios.schema.presets import preset
from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, within
from ..published.lone_tenant import VANISHED_MISS_RATIO, buffer_alone, knee


def _lines_by_slice(platform: str, huge_pages: int) -> list[int]:
    llc, size_bytes = preset(platform).llc, huge_pages * 2 * MIB
    offsets = np.arange(0, size_bytes, LINE_BYTES, dtype=np.uint64)
    addresses = _native.Frames(1, _native.PageSize.huge, size_bytes).physical(offsets)
    return list(
        np.bincount(slice_hash_for(llc).slices_of(addresses), minlength=llc.slices).tolist()
    )


class PageSize(Experiment):
    """A buffer of 6 MiB in few ways, by page size.

    Misses have vanished below 0.1 %, and "orders of magnitude more" is ten times that. The mapping
    is not aligned, so its two ends stay on 4 KiB pages. The slice hash is Skylake's.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"
    quick = True

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        giant = buffer_alone(lab, "1G")
        yield Figure("misses vanish on 1G pages", knee(giant), within(1, of=3, up_to=4), "ways")
        yield Figure("on THP", knee(buffer_alone(lab, "thp")), within(1, of=6, up_to=7), "ways")
        many = between(low=10 * 100 * VANISHED_MISS_RATIO)
        for pages in "4K", "thp":
            measure = buffer_alone(lab, pages)
            for ways in 3, 4:
                percent = 100 * measure(ways, 100)["llc_miss_ratio"]
                yield Figure(f"misses in {ways} ways, {pages}", percent, many, "%")
            held, most = (each(3, 100)["llc_occupancy_bytes"] for each in (measure, giant))
            yield Figure(
                f"held in 3 ways, {pages} against 1G", 100 * held / most, between(high=100), "%"
            )
        lines = _lines_by_slice(self.platform, 16)
        for name, count in ("emptiest", min(lines)), ("fullest", max(lines)):
            yield Figure(f"16 huge pages, on the {name} slice", count, within(0, of=32768), "lines")
