"""The two ways in which waylab fails on purpose, and words for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches

PRINTED = "; it printed:"
"""In a message, this comes before a program's own output."""


class InputError(ValueError):
    """Something that the user wrote is wrong. Commands exit with 2."""


class RunError(RuntimeError):
    """A run could not go on. Its folder keeps what was finished. Commands exit with 1."""


def suggest(word: str, allowed: Iterable[str]) -> str:
    """The nearest allowed word, if one is near, and then all of them."""
    choices = list(allowed)
    near = get_close_matches(word.lower(), choices, n=1)
    return (f"did you mean {near[0]}? " if near else "") + f"allowed: {', '.join(choices)}"
