"""Values of options that are written as in a scenario."""

from ..models import Duration, InputError


def parse_duration(option: str, written: str) -> Duration:
    try:
        duration = Duration(written)
    except ValueError as error:
        raise InputError(f"{option} {written}: {error}") from None
    if duration < 10_000:
        raise InputError(f"{option} {written}: allowed: 10us or more")
    return duration
