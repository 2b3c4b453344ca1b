"""A CSV file of what is known of each tenant: a `tenant` column, and any of `known`'s keys."""

from pathlib import Path

from pydantic import ValidationError

from ...models import InputError
from ...models.known import Known
from ...models.parsing.settings import first_problem
from ...models.parsing.text_table import find_table, read_lines
from ...models.parsing.units import MIB


def read_known(file: Path) -> dict[str, Known]:
    table = find_table(file, read_lines(file, MIB), lambda columns: "tenant" in columns)
    if not table:
        raise InputError(f"{file}: no line names the columns, with `tenant` among them")
    keys, found = [key for key in table.columns if key != "tenant"], {}
    rows = table.rows(keys, mend=lambda cells: cells + [""] * (len(table.columns) - len(cells)))
    for row in rows:
        if (name := row.cells["tenant"]) in found or not name:
            raise InputError(f"{row.place}: needs a tenant that no earlier line names")
        try:
            found[name] = Known.model_validate({k: row.plain(k) for k in keys if row.cells[k]})
        except ValidationError as error:
            path, _, problem = first_problem(error)
            raise InputError(f"{row.place}: {path[0]}: {problem}") from None
    return found
