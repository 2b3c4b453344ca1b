import re
from pathlib import Path

from waylab.policies.catalog import bundled_policies
from waylab.policies.iat import Iat
from waylab.policies.policy import parameter_names

DOCS = Path(__file__).parents[2] / "docs"


def test_iats_page_shows_the_table_that_runs():
    page = (DOCS / "iat.md").read_text(encoding="utf-8")
    for generated in f"```mermaid\n{Iat.machine.diagram()}\n```", f"\n{Iat.machine.table()}\n\n":
        assert generated in page, f"docs/iat.md should hold:\n{generated}"
    assert [name for name in parameter_names(Iat) if f"`{name}`" not in page] == []


def test_every_bundled_policy_is_listed():
    page = (DOCS / "policies.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `([\w-]+)` \|", page.partition("## Writing one")[0], re.MULTILINE)
    assert sorted(listed) == sorted(bundled_policies())
