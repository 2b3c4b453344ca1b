"""Random keys that depend on names, never on order, so that all runs of a seed agree."""

from hashlib import blake2b


def key_for(*names: object) -> int:
    return int.from_bytes(blake2b(repr(names).encode(), digest_size=8).digest(), "little")
