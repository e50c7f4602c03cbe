import csv
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from qad_core import benchmark, discover, run, study, sweep
from qad_core.alert_pages import with_report
from qad_core.data.reading import Reading
from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Page, PageSection, PageTable
from qad_core.report.page import build_page, save_page, write_page, write_report
from qad_core.report.render import render
from qad_core.runs.store import SavedRun
from qad_core.scoring.detect import detect_file

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

MARKUP = "</script><b>%{x}&lt;<script>hit=1"


@pytest.fixture(scope="module")
def opened(page_faults):
    """Open a page until it is drawn, and fail on a fault in it, a request or a console error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        @contextmanager
        def open_page(path, width=1280, scheme="light"):
            page, faults = (
                browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme),
                [],
            )
            own = (path.as_uri(), "blob:", "data:")
            page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
            page.on("console", lambda said: said.type != "error" or faults.append(said.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.set_default_timeout(120_000)
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-drawn]")
            assert page.locator(".js-plotly-plot").count() == page.locator(".plot").count() > 0
            assert not page_faults(page)
            yield page
            page.close()
            assert not faults

        yield open_page


@pytest.fixture
def every_page(sweep_folder, run_folder, test_data, tmp_path):
    """One page of each kind but that of alerts, with as little computing as gives its blocks."""
    released, out = Path(__file__).parents[2] / "released", {"out": tmp_path}
    small = {"seeds": 2, "quantum.scorers": "gp", "baselines": "knn", "data.n_train": 30}
    rng, y = np.random.default_rng(0), np.arange(200) < 30
    for name in "abc":
        np.savez(tmp_path / name, X=rng.normal(size=(200, 3)) * (1 + y[:, None]), y=y)
    eeg = {"data.path": test_data / "eeg_confusion" / "processed_eeg.csv.gz", "variants": []}
    eeg |= {"splits": ["subject"], "folds": 3, "repeats": 1, "subset": 60, "epochs": 3, "layers": 1}
    brief = {"repeats": 2, "steps": 5, "retrain_steps": 2}
    pruning = {"pure": brief, "density": brief, "layers": 1, "priors": ["zero"], "wider": []}
    pruning |= {"data.boards": ["easy"], "data.n_test": 50, "noisy.rows": 5, "noisy.levels": [1]}
    asked = ["least quantum.qubits=2,3 mark=0.7", "survives quantum.shots=100"]
    made = [
        run(small | {"quantum.qubits": 2, "quantum.shots": 100}, **out),
        sweep(small, {"quantum.bandwidth": [2.0, "auto", 0.1]}, questions=asked, **out),
        discover("demo", {"seeds": 2, "search.candidates": 60}, **out),
        benchmark(sorted(tmp_path.glob("*.npz")), "y", small, **out),
        study("eeg", eeg, **out),
        study("compression", pruning, **out),
    ]
    folders = [*sorted(released.glob("study/2*")), *released.glob("agent/*-agent-*")]
    folders += [*(each.folder for each in made), sweep_folder]
    return [build_page([run_folder, made[0].folder]), *(build_page([each]) for each in folders)]


def download(page, card, suffix):
    with page.expect_download() as started:
        page.dispatch_event(f"#{card} [data-export={suffix}]", "click")
    return started.value.path().read_bytes()


def test_a_run_switches_views_sorts_and_exports(opened, run_folder):
    summary = SavedRun(run_folder).summary()
    with opened(run_folder / "report.html") as page:
        assert page.inner_text(".sentence") == summary.verdict.sentence
        assert page.inner_text(".command") == f"qad fit --from {summary.run_id} --out model.qad"
        page.evaluate("document.querySelectorAll('[data-view]').forEach((tab) => tab.click())")
        page.wait_for_function("document.querySelector('#roc-curve .plot').layout.xaxis.dtick == 1")
        page.dispatch_event("#metrics th:nth-child(2) button", "click")
        column = page.locator("#metrics td:nth-child(2)").all_inner_texts()
        assert column == sorted(column)
        rows = list(csv.reader(download(page, "metrics", "csv").decode("utf-8-sig").splitlines()))
        assert {row[0] for row in rows[1:]} == summary.results.keys()
        assert b"\\begin{tabular}" in download(page, "metrics", "tex")
        assert download(page, "gram-heat-map", "png").startswith(b"\x89PNG")
        assert b"ROC curve" in download(page, "roc-curve", "svg")


def show_tabs(page, index):
    """Switch each figure that has such a tab to it, and wait until all are drawn."""
    page.evaluate(
        """async (index) => {
            for (const tab of document.querySelectorAll(`[data-view='${index}']`))
                await draw(tab.closest('.card'), index);
        }""",
        index,
    )


def test_every_kind_of_page_can_be_read_on_a_dark_phone(opened, every_page, page_faults, tmp_path):
    # Most blocks recur on several kinds of page, so one page with each block once saves a minute.
    blocks = {b.title: b for page in every_page for s in page.sections for b in s.blocks}
    findings = [each for page in every_page for each in (page.finding, *page.more) if each]
    leads = {each.figure.title if each.figure else each.heading: each for each in findings}
    first, *more = leads.values()
    merged = Page(
        "",
        "A long account of the rows. " * 30,
        first,
        [PageSection("", list(blocks.values()))],
        more,
    )
    with opened(save_page(merged, tmp_path / "page.html"), 390, "dark") as page:
        assert page.locator(".verdict").first.bounding_box()["y"] < 200
        assert page.locator("#learning-curve .point").count() == 8
        show_tabs(page, 1)
        assert not page_faults(page)


def test_the_all_tabs_name_every_curve_and_keep_room_for_the_plot(opened, run_folder, tmp_path):
    [section] = [each for each in build_page([run_folder]).sections if each.title == "Curves"]
    path = save_page(Page("", "", None, [section]), tmp_path / "page.html")
    methods = SavedRun(run_folder).summary().results
    with opened(path, width=390) as page:
        show_tabs(page, 1)
        for card in map(page.locator, ("#roc-curve", "#precision-and-recall", "#sic-curve")):
            assert card.locator("[data-view='1']").inner_text() == "All"
            assert sorted(card.locator(".legendtext").all_text_contents()) == sorted(methods)
            keys = card.locator(".legend .js-line").evaluate_all(
                "all => all.map(key => key.style.stroke + key.style.strokeDasharray)"
            )
            assert len(set(keys)) == len(methods)
            legend, plot = (card.locator(part).bounding_box() for part in (".legend", ".nsewdrag"))
            assert legend["y"] + legend["height"] <= plot["y"] and plot["height"] > 200


def test_users_text_stays_text(opened, run_copy, run_folder, tmp_path):
    folder = run_copy.rename(tmp_path / "<script>hit=1")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["columns"] = [f"={MARKUP}" for _ in manifest["columns"]]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    summary = json.loads((folder / "summary.json").read_text())
    summary["data"]["name"] = MARKUP
    (folder / "summary.json").write_text(json.dumps(summary))

    with opened(write_report(folder)) as page:
        assert page.evaluate("window.hit") is None
        assert MARKUP in page.inner_text("h1")
        assert folder.name in page.inner_text(".eyebrow")
        assert MARKUP in page.inner_text("#row-trace")
        assert f"\"'={MARKUP}" in download(page, "row-trace", "csv").decode()
    with opened(write_page([folder, run_folder], tmp_path / "both.html")) as page:
        assert page.evaluate("window.hit") is None
        assert MARKUP in page.text_content("#side-by-side .ytick")
        plot = "document.querySelector('#gaps-and-their-95-intervals .plot')"
        page.evaluate(f"Plotly.Fx.hover({plot}, [{{curveNumber: 1, pointNumber: 0}}])")
        assert MARKUP in page.text_content(".hovertext")


@pytest.mark.parametrize(("width", "known_good"), [(1280, True), (390, False)])
def test_a_page_of_alerts_shows_reasons_drift_and_the_comparison(
    opened, tmp_path, width, known_good
):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"at": pd.date_range("2025-01-01", periods=600, freq="h"), "odd": 0})
    rows[MARKUP], rows["site"] = rng.lognormal(size=600), rng.choice(["a", MARKUP], 600)
    rows["level"] = rng.normal(size=600) + (rows.index >= 450)
    rows.loc[400:405, MARKUP], rows.loc[400:405, "odd"] = rng.uniform(900, 1000, 6), 1
    rows[:300].to_csv(tmp_path / "old.csv", index=False)
    rows[300:].to_csv(tmp_path / "new.csv", index=False)
    given = {"file": tmp_path / "new.csv", "train": tmp_path / "old.csv" if known_good else None}
    path = tmp_path / "alerts.html"
    summary = with_report(detect_file, path, 3, **given, out=None, reading=Reading(label="odd"))
    assert len(summary.alerts) == 3
    with opened(path, width) as page:
        assert summary.alerts[0].expected[MARKUP] in page.inner_text("#highest-scores tbody tr")
        assert page.locator("#highest-scores tbody tr").count() == 100
        assert (
            page.evaluate(
                "document.querySelector('#drift-by-column .plot').layout.yaxis.ticktext[0]"
            )
            == "level"
        )
        page.evaluate("document.querySelectorAll('[data-view]').forEach((tab) => tab.click())")
        assert summary.comparison.verdict.sentence in page.inner_text("#section-3")
        assert page.evaluate("window.hit") is None


def test_a_series_is_drawn_and_its_incidents_give_their_values(opened, qad, tmp_path):
    level = np.random.default_rng(0).normal(50, 1, 900).round(1)
    level[700] = 93.5
    times = pd.date_range("2025-01-01", periods=900, freq="h")
    pd.DataFrame({"at": times, "level": level}).to_csv(tmp_path / "rows.csv", index=False)
    words = "detect", tmp_path / "rows.csv", "--time", "at", "--window", 3
    qad(*words, "--report", tmp_path / "alerts.html")
    with opened(tmp_path / "alerts.html", 390, "dark") as page:
        assert "level=93.5" in page.inner_text("#incidents tbody tr")
        assert 93.5 in page.evaluate("document.querySelector('#the-series .plot').data[1].y")


@pytest.fixture
def made_up(tmp_path):
    times = ["2.0 h", "7.6 min", "–", "under 1 ms", "3.0 days", "45 s"] * 5
    widths = ["0.1", "0.03", "auto", "1e-05", "2", "-1"] * 5
    rows = [[f"group{at % 2}", *row] for at, row in enumerate(zip(times, widths, strict=True))]
    table = PageTable("Rows", "", [*map(Column, ("Group", "Time", "Width"))], rows)
    lines = [charts.line(f"a long name of line {n}", [0, 1], [0, n], charts.INK) for n in range(16)]
    figure = Figure("Lines", "", {"first tab": Chart(lines, {}), "second tab": Chart(lines, {})})
    gaps = [charts.Gap("a label that is as long as a compared run's name", 0.1, (0, 0.2), "red")]
    gaps.append(gaps[0]._replace(label="one_word_that_would_leave_no_room_for_the_plot"))
    blocks = [figure, table, Figure("Gaps", "", {"": charts.intervals(gaps)})]
    (path := tmp_path / "page.html").write_bytes(
        render(Page("", "", None, [PageSection("", blocks)]))
    )
    return path


def test_a_table_sorts_by_quantity_and_exports_what_it_shows(opened, made_up):
    with opened(made_up) as page:
        for column, expected in (
            (3, ["-1", "1e-05", "0.03", "0.1", "2", "auto"]),
            (2, ["under 1 ms", "45 s", "7.6 min", "2.0 h", "3.0 days", "–"]),
        ):
            page.dispatch_event(f"#rows th:nth-child({column}) button", "click")
            assert page.locator(f"#rows td:nth-child({column})").all_inner_texts()[::5] == expected
        page.fill("#rows input", "group1")
        _, *rows = csv.reader(download(page, "rows", "csv").decode("utf-8-sig").splitlines())
        assert [row[1] for row in rows] == ["under 1 ms"] * 5 + ["45 s"] * 5 + ["7.6 min"] * 5
        latex = download(page, "rows", "tex").decode()
        assert "group0" not in latex and latex.index("45 s") < latex.index("7.6 min")


def test_an_export_names_its_tab_above_the_legend_and_the_figure_still_resizes(
    opened, made_up, until
):
    with opened(made_up, width=700, scheme="dark") as page:
        page.click("#lines [data-view='1']")
        svg = download(page, "lines", "svg").decode()
        assert "Lines: second tab" in svg
        ink = page.evaluate("getComputedStyle(document.querySelector('#lines .js-line')).stroke")
        assert ink == "rgb(230, 233, 240)" and "rgb(28, 34, 48)" in svg and ink not in svg
        page.set_viewport_size({"width": 500, "height": 900})
        until(lambda: page.evaluate("document.querySelector('#lines svg').clientWidth < 500"))
        alone = page.context.browser.new_page()
        alone.set_content(svg)
        title, legend = (alone.locator(part).bounding_box() for part in (".gtitle", ".legend"))
        assert legend["height"] > 60 and title["y"] + title["height"] <= legend["y"]
        alone.close()


def test_the_labels_of_gaps_do_not_overprint_on_a_phone(opened, made_up):
    with opened(made_up, width=390) as page:
        left, right = (each.bounding_box() for each in page.locator("#gaps .annotation-text").all())
        assert left["x"] + left["width"] < right["x"]
