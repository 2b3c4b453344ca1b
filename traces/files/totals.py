"""What is known of a trace once it has been read."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt


class Totals(BaseModel):
    """As the program made them, before L1. What the format does not record is None."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    origin: str
    instructions: NonNegativeInt | None
    loads: NonNegativeInt
    stores: NonNegativeInt
    threads: NonNegativeInt
    code_lines: NonNegativeInt | None
    other_records: dict[str, NonNegativeInt]
    physical: bool
    filtered: bool
    dependences: bool = False  # between its loads; and its branches were predicted
