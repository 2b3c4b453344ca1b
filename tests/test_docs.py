"""The manual's examples run, its commands exist, and its links lead somewhere.

A page's `sh` and `python` blocks run in order in one empty folder. A block that starts with a
comment naming a file is saved as that file. `console` blocks need root, hardware or minutes.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import reference_pages
import typer

from waylab.cli import app, load_commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
RUNNERS = {"sh": ["bash", "-eo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def pages(*kinds):
    chosen = [p for p in PAGES if not kinds or any(f"```{k}\n" in p.read_text() for k in kinds)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.mark.slow
@pages(*RUNNERS)
def test_examples_run(page, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for kind, body in BLOCK.findall(page.read_text()):
        if named := re.match(r"# ([\w/-]+\.[\w.]+)\n", body):
            (tmp_path / named[1]).parent.mkdir(exist_ok=True)
            (tmp_path / named[1]).write_text(body[named.end() :])
        elif kind in RUNNERS:
            done = subprocess.run(
                [*RUNNERS[kind], body],
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{body}\n{done.stdout}\n{done.stderr}"


@pages("console")
def test_commands_that_cannot_run_here_exist_with_their_flags(page):
    load_commands()
    shown = "".join(body for kind, body in BLOCK.findall(page.read_text()) if kind == "console")
    for line in re.findall(r"(?:^|sudo |bin/)waylab (.*)", shown.replace("\\\n", " "), re.M):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        ours = words[: words.index("--")] if "--" in words else words
        assert {word.partition("=")[0] for word in ours if word.startswith("--")} <= known, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pages()
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.is_file() and (not anchor or anchor in anchors(target)), link


def test_the_reference_is_the_one_that_the_code_gives():
    outdated = [page.name for page, text in reference_pages.pages() if page.read_text() != text]
    assert not outdated, "run `make docs`"


def test_every_key_and_parameter_has_a_meaning():
    pages = (text for page, text in reference_pages.pages() if page.stem != "commands")
    assert [row for text in pages for row in re.findall(r"^.*\|  \|$", text, re.M)] == []


def test_the_site_lists_every_page():
    navigation = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text())
    assert sorted(navigation) == sorted(str(page.relative_to(ROOT / "docs")) for page in PAGES[1:])


def test_help_lists_every_command_and_the_version_is_told(waylab):
    load_commands()
    listed = re.findall(r"^  ([a-z][\w-]+)  ", waylab("--help").stdout, re.M)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    assert re.fullmatch(r"waylab \d+\.\d+\.\d+\n", waylab("--version").stdout)
