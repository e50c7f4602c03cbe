"""The real Prefect UI, in Chromium."""

import re

import pytest
import requests

from qad_core.base.errors import QadError
from qad_core.runs.store import find_flow_run
from qad_flows.schedules import served_deployments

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


def test_a_run_starts_from_the_form_and_shows_its_tasks_and_artifacts(up, page, tmp_path, until):
    deployment = up.server.read_deployment("run")["id"]
    page.goto(f"{up.server.ui_url}/deployments/deployment/{deployment}/run")
    page.get_by_label("seeds").fill("3")
    page.get_by_label("qubits").fill("4")
    page.get_by_role("button", name="Select feature_map").click()
    page.get_by_role("option", name="iqp").click()
    page.get_by_role("textbox", name="out (Optional)").fill(f" {tmp_path} ")
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    flow_run_id = created.value.json()["id"]
    up.server.wait(flow_run_id)
    summary = find_flow_run(flow_run_id, tmp_path).summary()
    assert (summary.seeds, summary.simulation.qubits, summary.feature_map) == (3, 4, "iqp")

    # Logs and tasks reach the server after the final state, and the page reads them only once.
    def recorded(kind, **wanted):
        return up.server.request("POST", f"/{kind}/filter", {kind: its_own | wanted})

    its_own = {"flow_run_id": {"any_": [flow_run_id]}}
    until(lambda: any(summary.verdict.sentence in line["message"] for line in recorded("logs")))
    until(lambda: recorded("task_runs", name={"any_": ["report"]}))  # the last one
    page.goto(up.server.page(flow_run_id))
    # The sidebar shows the sentence too, so each check names its own part of the page.
    expect(page.get_by_role("tabpanel").get_by_text(summary.verdict.sentence)).to_be_visible()
    expect(page.get_by_text("demo, seeds 3, qubits 4, feature_map iqp", exact=True)).to_be_visible()
    assert summary.verdict.sentence in up.server.status(flow_run_id).message
    page.get_by_role("tab", name="Task Runs").click()
    for task in "kernel quantum:iqp", "baselines raw", "ingest":
        if task == "ingest":
            page.get_by_role("button", name="Go to next page").click()
        expect(page.get_by_role("tabpanel").get_by_text(task, exact=True)).to_be_visible()

    def artifact(key):
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_role("heading", name=key, exact=True).click()

    artifact("verdict")
    expect(page.get_by_test_id("markdown-display")).to_contain_text(summary.verdict.sentence)
    page.go_back()
    artifact("metrics")
    figure = round(summary.results["quantum:iqp:gp"].roc_auc, 4)
    expect(page.get_by_role("row", name="quantum:iqp:gp")).to_contain_text(f"{figure:g}")
    page.go_back()
    artifact("picture")
    expect(page.locator("main img[src^='data:image']")).not_to_have_js_property("naturalWidth", 0)
    page.go_back()
    artifact("report")
    link = page.get_by_role("link", name="Open the report")
    address = link.get_attribute("href")
    assert address == f"/reports/{flow_run_id}"  # With a host, it would miss an SSH tunnel.
    link.click()
    report = page.frame_locator("iframe")
    expect(report.locator(".verdict .js-plotly-plot")).to_be_visible()
    (section := report.locator("nav a").last).click()
    expect(report.locator(section.get_attribute("href"))).to_be_in_viewport()
    with page.expect_download():
        report.get_by_role("button", name="PNG").first.click()
    with pytest.raises(browsers.Error, match="SecurityError"):
        report.locator("body").evaluate("() => localStorage.length")

    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_role("link", name="Log in to Prefect")).to_be_visible()
    for login, status in (None, 401), (("qad", "wrong"), 401), (tuple(up.login.split(":")), 200):
        reply = requests.get(up.server.ui_url + address, auth=login)
        assert (reply.status_code, summary.run_id in reply.text) == (status, status == 200)


def test_no_field_of_a_form_can_be_none(up):
    """A schedule from the UI stores None for each such field, which outranks a saved default."""
    for deployment in served_deployments(up.server):
        for name, field in deployment["parameter_openapi_schema"]["properties"].items():
            assert {"type": "null"} not in field.get("anyOf", []), (deployment["entrypoint"], name)


def test_forms_mark_what_is_needed_and_errors_name_their_fields(up, page, orders):
    def open_form(flow):
        deployment = up.server.read_deployment(flow)["id"]
        page.goto(f"{up.server.ui_url}/deployments/deployment/{deployment}/run")

    def submit():
        with page.expect_response("**/create_flow_run") as created:
            page.get_by_role("button", name="Submit").click()
        up.server.wait(created.value.json()["id"])

    open_form("agent")
    for field in "goal", "label (Optional)":
        expect(page.get_by_role("textbox", name=field, exact=True)).to_be_visible()
    page.get_by_role("textbox", name="resume (Optional)").fill("no-such")  # This needs no goal.
    with pytest.raises(QadError, match="no-such"):
        submit()
    asked = {"goal": "Is quantum better?", "policy": "rules", "data": orders, "label": "no_such"}
    with pytest.raises(QadError, match="no_such"):
        up.server.wait(up.server.start("agent", asked))
    eeg = up.server.read_deployment("study-eeg")["parameter_openapi_schema"]
    assert eeg["required"] == ["data"] and "label" not in eeg["properties"]
    benchmark = up.server.read_deployment("study-benchmark")["parameter_openapi_schema"]
    assert benchmark["required"] == ["data", "label"]

    open_form("study-compression")
    expect(page.get_by_role("textbox", name="label (Optional)")).to_be_visible()
    page.get_by_role("textbox", name="data (Optional)").fill(str(orders))
    with pytest.raises(QadError, match="too: the field `data` and the field `label`"):
        submit()
    with pytest.raises(QadError, match="--data FILE --label COLUMN"):  # as the command shows it
        up.server.wait(up.server.start("study-compression", {"data": orders}))
    with pytest.raises(QadError, match="no_such"):
        up.server.wait(up.server.start("study-compression", {"data": orders, "label": "no_such"}))
