"""The reports as a reader gets them. `.ci/browser` installs Chromium and runs these."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from waylab.scenarios import load, run
from waylab.studies import compare, mixes, optimize, sweep
from waylab.studies.reports.folders import write_report

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

MARKUP = '=</script><b id="x">&amp;'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, tmp_path, request):
    """Opens the report of the test's `out` folder, offline. Any error or request fails it."""
    page = browser.new_page(offline=True, viewport={"width": 1100, "height": 900})
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    page.on("request", lambda each: each.is_navigation_request() or problems.append(each.url))

    def open_report(file=None):
        page.goto((file or write_report(tmp_path / "out")[0]).as_uri())
        page.wait_for_selector("body[data-drawn]", state="attached", timeout=120_000)
        assert page.locator(".chart > .marks").count() == page.locator("figure").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 1100
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
        return page

    yield open_report
    page.close()
    assert not problems


def texts(page, figure):
    return page.locator(f"#{figure} svg text").all_text_contents()


def saved(page, figure, button):
    with page.expect_download() as download:
        page.locator(f"#{figure}").get_by_role("button", name=button, exact=True).click()
    return download.value.path()


def test_a_run_has_aligned_panels_with_reasons_on_hover_and_names_as_text(
    small, write, shrinking, opened, tmp_path
):
    odd = write("odd.yaml", small.read_text().replace("fits:", f"'{MARKUP}':"))
    run(load(odd, {"duration": "4ms"}), shrinking, out=tmp_path / "out")
    page = opened()

    assert "changed the allocation 3 times" in page.inner_text("#conclusion")
    assert page.locator("#conclusion").bounding_box()["y"] < 200
    assert {"way", "IPC", "LLC misses", "LLC held, MiB", "odd", MARKUP} <= {
        *texts(page, "timeline")
    }
    axes = page.locator("#timeline [aria-label^='X-axis'] .role-axis-domain line").all()
    assert len(axes) == 6
    assert len({(box["x"], box["width"]) for box in (each.bounding_box() for each in axes)}) == 1

    page.locator("#timeline .mark-rect [aria-label*='mask: 0x007']").last.hover()
    page.wait_for_selector("#vg-tooltip-element.visible")
    assert f"{MARKUP} keeps 3 ways" in page.inner_text("#vg-tooltip-element")

    assert MARKUP in texts(page, "evictions")
    assert MARKUP in page.locator("td").all_inner_texts()
    assert not page.locator("#x").count()
    assert f"'{MARKUP}" in pl.read_csv(saved(page, "timeline", "ways.csv"))["tenant"]
    assert saved(page, "timeline", "png").read_bytes().startswith(b"\x89PNG")


def test_a_long_run_is_drawn(long_run, opened):
    assert "36,000 intervals are pooled into 300" in opened().inner_text("main")


def test_a_comparison(small, shrinking, opened, tmp_path):
    compare(small, ["shared", "equal", shrinking], seeds=2, out=tmp_path / "out")
    page = opened()
    assert page.inner_text("#conclusion").startswith("Most throughput:")
    assert page.locator("#slowdown .mark-rect.role-mark path").count() == 2 * 3
    assert texts(page, "trade-off").count("equal") == 1
    assert {"shared", "equal", "fits"} <= {*texts(page, "masks")}
    assert [each.get_attribute("id") for each in page.locator("[id^=timeline]").all()] == [
        "timeline-3"
    ]


def test_a_sweep(small, opened, tmp_path, in_threads):
    vary = {"tenants.fits.workload.size": "64KiB,128KiB", "tenants.fits.ways": "1..3"}
    sweep(small, vary, out=tmp_path / "out")
    page = opened()
    assert "IPC of fits: from" in page.inner_text("#conclusion")
    assert {"fits.ways", "fits.size=64KiB", "stream"} <= {*texts(page, "ipc")}
    assert page.locator("#ipc .mark-symbol.role-mark path").count() == 2 * 3 * 2


def test_mixes_rise_from_left_to_right(small, opened, tmp_path, in_threads):
    small.write_text(small.read_text() + "  large: {workload: {kind: random, size: 256KiB}}")
    mixes(small, ["shared", "equal"], count=3, size=2, out=tmp_path / "out")
    points = opened().locator("#mixes .mark-symbol.role-mark [aria-label*='policy: equal']").all()
    heights = [y for _, y in sorted((b["x"], -b["y"]) for b in (p.bounding_box() for p in points))]
    assert len(set(heights)) == 3
    assert heights == sorted(heights)


def test_advice(small, opened, tmp_path, in_threads):
    optimize(small, runs=8, trials=2, out=tmp_path / "out")
    page = opened()
    assert page.inner_text("#conclusion").startswith("Change to #1")
    assert {"current", "#1"} <= {*texts(page, "masks")}


def test_a_validation(waylab, opened, tmp_path):
    waylab("validate", "overlap", "--out", "out")
    (report := tmp_path / "out" / "report.html").unlink()
    assert waylab("report", "out").returncode == 0
    assert {"measured", "simulated"} <= {*texts(opened(report), "overlap")}
