"""The base of everything that users configure: frozen, typed, and strict about its keys."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from ..errors import suggest

BUNDLED = Path(__file__).parents[2].resolve() / "scenarios" / "bundled"
_BUNDLED_PREFIX = "bundled:"


class BadKey(ValueError):
    """A fault in one key of the settings being checked, so that the message can point at it."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Settings(BaseModel):
    """A field's name carries its unit, and its alias is the key that users write."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in keys:
                raise BadKey(key, f"unknown key; {suggest(str(key), keys)}")
        return {key: value for key, value in given.items() if value is not None}  # blank: default

    def not_written(self, field: str) -> Self:
        """For a value that follows from other keys, and so must follow them in a variant too."""
        self.model_fields_set.discard(field)
        return self

    def files(self) -> set[Path]:
        """Those that it names, at any depth."""
        return set(_paths_in(self))


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Settings | tuple):
        for each in vars(value).values() if isinstance(value, Settings) else value:
            yield from _paths_in(each)


def added_key(default: Any, **field: Any) -> Any:
    """For a key that format 1 did not have at first. It is written only where it is set, so that a
    study begun without it is still recognised."""
    return Field(default, exclude_if=lambda value: value == default, **field)


_PLAINER = {
    "missing": "is required",
    "model_type": "expected keys and values",
    "dict_type": "expected keys and values",
    "tuple_type": "expected a list",
    "list_type": "expected a list",
    "string_type": "expected text",
    "path_type": "expected a path",
    "float_parsing": "expected a number",
    "float_type": "expected a number",
    "int_parsing": "expected a whole number",
    "bool_parsing": "expected true or false",
}


def first_problem(error: ValidationError) -> tuple[tuple[str | int, ...], object, str]:
    """The path to the first fault, the value there if it is a plain one, and what is wrong."""
    first = error.errors()[0]
    path, value = first["loc"], first["input"]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        path = (*path, cause.key)
        value = value.get(cause.key) if isinstance(value, Mapping) else None
    problem = str(cause) if cause else _PLAINER.get(first["type"], first["msg"])
    return path, None if isinstance(value, Mapping | list) else value, problem


def within(least: float, most: float, allowed: str = "") -> AfterValidator:
    """A range check whose message gives both ends, in the user's units if `allowed` has them."""

    def check(value: float) -> float:
        if not least <= value <= most:
            raise ValueError(f"allowed: {allowed or f'{least} to {most}'}")
        return value

    return AfterValidator(check)


def any_case(*words: str) -> BeforeValidator:
    """Accepts one of the words in any letter case."""

    def choose(value: object) -> str:
        for word in words:
            if word.lower() == str(value).strip().lower():
                return word
        raise ValueError(suggest(str(value), words))

    return BeforeValidator(choose)


def find_file(written: str | Path, folder: str | Path) -> Path:
    if str(written).startswith(_BUNDLED_PREFIX):
        return BUNDLED / str(written).removeprefix(_BUNDLED_PREFIX)
    return Path(folder, Path(written).expanduser()).resolve()


def lasting_name(file: Path) -> str:
    """A name for `find_file` that holds wherever it is read from and waylab is installed."""
    return f"{_BUNDLED_PREFIX}{file.name}" if file.parent == BUNDLED else str(file)


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    found = find_file(path, (info.context or {}).get("folder", ""))
    if not found.is_file():
        raise ValueError(f"there is no file {found}")
    return found


ExistingFile = Annotated[
    Path, AfterValidator(_existing_file), PlainSerializer(lasting_name, when_used="json")
]
"""Relative to the `folder` in the validation context, or else to the working directory."""
