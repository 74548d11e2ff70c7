"""Each kind of report in Chromium, offline, on a desk and on a phone."""

import json
import shutil
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium")
FIXTURE = Path(__file__).parents[1] / "fixtures/format1"
NAME = "<b>=1+1_%"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on the PATH")


def sweep_report(cli, folder):
    """The fixture has streams, samples, a study's figure and a leaderboard."""
    store = shutil.copytree(FIXTURE / "store", folder / NAME)
    for path in store.glob("records/*"):
        record = json.loads(path.read_text())
        if record["job"]["estimator"]["name"] == "kde":
            record["job"]["estimator"]["label"] = NAME
            path.write_text(json.dumps(record))
    assert cli("report", store).status == 0
    return store / "report/index.html", "leads", 2


def confidence_report(cli, folder):
    outputs = shutil.copy(FIXTURE / "scored.npz", folder / f"{NAME}.npz")
    assert cli("confidence", outputs, "--out", folder).status == 0
    return folder / "report/index.html", "AURC", 1


@pytest.mark.parametrize("write", [sweep_report, confidence_report])
def test_a_report_reads_well_at_any_width(cli, tmp_path, write):
    path, conclusion, least_mentions = write(cli, tmp_path)
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        for width in (1280, 375):
            page = browser.new_page(offline=True, viewport={"width": width, "height": 700})
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            assert page.evaluate("performance.getEntriesByType('resource').length") == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            lead = page.locator("h1 + p > b")
            assert conclusion in lead.inner_text()
            assert lead.bounding_box()["y"] < 200
            assert page.inner_text("body").count(NAME) >= least_mentions
            scales = page.evaluate("[...document.images].map(i => i.width / i.naturalWidth)")
            assert len(scales) >= 3
            assert 0.5 <= min(scales) <= max(scales) <= 1  # Drawn, and large enough to read.
