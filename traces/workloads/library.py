"""The recordings of real programs that come with waylab."""

from typing import Any, Self

from pydantic import ModelWrapValidatorHandler, model_validator

from ...models.errors import suggest
from ...models.parsing.settings import BadKey
from .trace import Trace

DESCRIPTIONS = {
    "ffmpeg": "ffmpeg encodes a test picture of 1280 x 720 with x264",
    "gcc": "GCC's C++ compiler parses the standard library's headers",
    "memcached": "memcached serves random reads of 200,000 values of 100 bytes",
    "python": "CPython looks up random keys in a dictionary of 32 MiB",
    "redis": "Redis serves random reads of 200,000 keys",
    "rocksdb": "RocksDB's db_bench reads random keys of 200,000",
    "sqlite": "SQLite looks up random rows of a table in memory",
    "xz": "xz -4 compresses a list of numbers",
}


class RealProgram(Trace):
    """Replays a bundled recording of a real program. `waylab list programs` names them."""

    kind: str = "program"
    name: str
    """Which program."""

    @model_validator(mode="wrap")
    @classmethod
    def _find_recording(cls, given: Any, parse: ModelWrapValidatorHandler[Self]) -> Self:
        if (name := str(given.get("name") or "").strip().lower()) not in DESCRIPTIONS:
            raise BadKey("name", suggest(name, DESCRIPTIONS))
        file = f"bundled:program-{name}.wlt"
        if not str(given.get("file") or file).endswith(file.removeprefix("bundled:")):
            raise BadKey("file", "a bundled program has its own; for another, use `kind: trace`")
        return parse({**given, "name": name, "file": file}).not_written("file")
