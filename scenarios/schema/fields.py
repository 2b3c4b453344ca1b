"""What tenants, jobs and their files have in common."""

from collections.abc import Iterable
from typing import Annotated, get_args

from pydantic import BeforeValidator

from ...models.errors import suggest
from ...models.parsing.settings import BadKey, within
from ...models.parsing.units import GIB, KIB, MIB, Count, parse_size
from ...models.tenant import PageSize

_PAGES_BY_BYTES = {4 * KIB: "4K", 2 * MIB: "2M", GIB: "1G"}


def _parse_pages(written: object) -> str:
    text = str(written).strip().lower()
    try:
        return text if text == "thp" else _PAGES_BY_BYTES[parse_size(text)]
    except (KeyError, ValueError):
        raise ValueError(suggest(text, get_args(PageSize))) from None


Pages = Annotated[PageSize, BeforeValidator(_parse_pages)]
Format = Annotated[Count, within(1, 1, "1; a higher format needs a newer waylab")]


def check_names(key: str, names: Iterable[str]) -> None:
    for name in names:
        if not name or "." in name:
            raise BadKey(key, f"{name!r}: a name is any text without a dot")
