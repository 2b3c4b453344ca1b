"""Pickling a task for a worker, which cannot import what a notebook has defined."""

from collections.abc import Callable
from functools import cache, lru_cache
from io import BytesIO
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

_CachedFunction = type(cache(len))


def pickled(task: object, policy_module: str) -> bytes:
    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            """cloudpickle sends a cached function by its name alone."""
            if type(value) is _CachedFunction and value.__module__ == policy_module:
                return _cached, (value.__wrapped__, value.cache_parameters())
            return super().reducer_override(value)

    Pickler(stream := BytesIO()).dump(task)
    return stream.getvalue()


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)
