"""The real Prefect UI, in Chromium."""

import re

import pytest

from qad_core.runs.store import find_flow_run

browsers = pytest.importorskip("playwright.sync_api")
expect = browsers.expect


@pytest.fixture
def page(up, program):
    """A page that is logged in. It may ask nothing of any other address."""
    foreign = []

    def stop(route):
        foreign.append(route.request.url)
        route.abort()

    expect.set_options(timeout=120_000)
    with browsers.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.route(re.compile(f"^(?!{re.escape(up.server.ui_url)}/)"), stop)
        page.goto(up.server.ui_url)
        page.locator("input[type=password]").fill(up.login)
        page.get_by_role("button", name="Login").click()
        expect(page.get_by_role("link", name="Deployments")).to_be_visible()
        yield page
    assert foreign == []


def test_a_run_starts_from_the_form_and_shows_its_tasks_and_artifacts(up, page, tmp_path):
    deployment = up.server.read_deployment("run")["id"]
    page.goto(f"{up.server.ui_url}/deployments/deployment/{deployment}/run")
    page.get_by_label("seeds").fill("3")
    page.get_by_label("qubits").fill("4")
    page.get_by_role("button", name="Select feature_map").click()
    page.get_by_role("option", name="iqp").click()
    page.get_by_role("textbox", name="out (Optional)").fill(str(tmp_path))
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    flow_run_id = created.value.json()["id"]
    up.server.wait(flow_run_id)
    summary = find_flow_run(flow_run_id, tmp_path).summary()
    assert (summary.seeds, summary.simulation.qubits, summary.feature_map) == (3, 4, "iqp")

    page.goto(up.server.page(flow_run_id))
    page.get_by_role("tab", name="Task Runs").click()
    for task in "kernel quantum:iqp", "baselines raw", "ingest":
        if task == "ingest":
            page.get_by_role("button", name="Go to next page").click()
        expect(page.get_by_role("tabpanel").get_by_text(task, exact=True)).to_be_visible()

    def artifact(key):
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_role("heading", name=key, exact=True).click()

    artifact("verdict")
    expect(page.get_by_text(summary.verdict.sentence)).to_be_visible()
    page.go_back()
    artifact("metrics")
    figure = round(summary.results["quantum:iqp:gp"].roc_auc, 4)
    expect(page.get_by_role("row", name="quantum:iqp:gp")).to_contain_text(f"{figure:g}")
    page.go_back()
    artifact("picture")
    expect(page.locator("main img[src^='data:image']")).not_to_have_js_property("naturalWidth", 0)
