"""Every tool and resource, over both transports, with no Prefect server."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import MCPError

from qad_core import run, sweep
from qad_core.runs.presets import load_spec, spec_keys
from qad_core.studies import STUDIES

READ_ONLY = {
    "describe_data",
    "list_options",
    "get_run",
    "list_runs",
    "estimate_cost",
    "query_papers",
    "wait_active",
}
DESTRUCTIVE = {"cancel_run", "ssh_run", "teardown_vm"}
OTHERS = {
    "run_pipeline",
    "run_sweep",
    "confirm_search",
    "discover_circuit",
    "run_study",
    "detect_anomalies",
    "fit_detector",
    "score_rows",
    "simulate_model",
    "download_dataset",
    "generate_report",
    "provision_vm",
}
ENDLESS = {"seeds": 10_000}


def test_tools_are_typed_annotated_and_documented(call):
    tools = {tool.name: tool for tool in call.portal.call(call.client.list_tools).tools}
    assert tools.keys() == READ_ONLY | DESTRUCTIVE | OTHERS
    assert {name for name in tools if tools[name].annotations.read_only_hint} == READ_ONLY
    assert {name for name in tools if tools[name].annotations.destructive_hint} == DESTRUCTIVE
    assert all(tool.output_schema["properties"] and tool.description for tool in tools.values())
    shared = {"preset", "spec", "machine", "search_id", "wait_seconds"}
    assert tools["run_pipeline"].input_schema["properties"].keys() == shared
    assert tools["run_sweep"].input_schema["properties"].keys() == shared | {"grid", "questions"}
    assert not tools["run_sweep"].input_schema.get("required")
    page = (Path(__file__).parents[2] / "docs/mcp.md").read_text().partition("## Searches")[0]
    for name, tool in tools.items():
        [row] = re.findall(rf"^\| `{name}` \|(.*?)\|", page, re.MULTILINE)
        assert set(re.findall(r"`(\w+)`", row)) == tool.input_schema["properties"].keys()


def test_the_tool_list_fits_a_local_models_context(stdio):
    listed = stdio.portal.call(stdio.client.list_tools)
    assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) < 55_000


@pytest.mark.parametrize("study", [None, *STUDIES])
def test_every_key_is_described_in_words(stdio, study):
    keys = stdio("list_options", study=study)["spec"]
    assert [name for name, key in keys.items() if key["description"].startswith("Takes {")] == []


def test_a_client_asks_a_question_and_its_circuit_stays_in_the_workspace(stdio, small):
    compare = {"kind": "compare", "key": "quantum.feature_map", "values": ["dense", "iqp"]}
    [answer] = stdio("run_sweep", spec=small, questions=[compare])["questions"]
    assert [side["method"] for side in answer["sides"]] == ["quantum:dense:gp", "quantum:iqp:gp"]
    outside = compare | {"values": ["dense", "../mine.qasm"]}
    within = {"kind": "best", "within": {"quantum.feature_map": ["../mine.qasm"]}}
    assert "outside the workspace" in stdio.error("run_sweep", questions=[outside])
    assert "outside the" in stdio.error("confirm_search", search_id="s", questions=[within])


def test_a_file_without_a_label_is_told_so(stdio):
    (stdio.workspace / "unlabelled.csv").write_text("a,b\n1,2\n3,4\n")
    error = stdio.error("describe_data", spec={"data.path": "unlabelled.csv"})
    assert "No label" in error and "data.label" in error and "demo" not in error


def test_every_listed_option_is_one_that_a_spec_takes(call):
    options = call("list_options")
    assert list(options["spec"]) == spec_keys()
    assert (options["workspace"], options["prefect_up"]) == (str(call.workspace), False)
    assert (
        load_spec("demo", {k: key["default"] for k, key in options["spec"].items()}) == load_spec()
    )
    for name, key in options["spec"].items():
        for choice in key["choices"] or ():
            if choice != "file" and name != "data.decimal":  # which need a path and a label too
                load_spec("demo", {"quantum.shots": 100, "data.n_labelled": 5, name: choice})


def test_a_run_equals_the_direct_one_and_is_a_resource(call, small):
    answer, direct = call("run_pipeline", spec=small), run(small, out=None)
    assert (answer["state"], answer["flow_run_id"]) == ("completed", None)
    assert answer["verdict"] == direct.verdict.model_dump(mode="json")
    assert answer["concentration"] == direct.kernels["quantum:dense"].concentration
    assert answer["shots_needed"] == direct.kernels["quantum:dense"].shots_needed > 1
    assert answer["twins"]["twin:rbf:gp"]["interval"] == [*direct.twins["twin:rbf:gp"].interval]
    assert answer["results"]["raw:knn"]["roc_auc"] == direct.results["raw:knn"].roc_auc
    assert answer["folder"] == str(call.workspace / "runs" / answer["run_id"])
    assert call("get_run", run_id=answer["run_id"]) == answer
    assert answer["run_id"] in [line["run_id"] for line in call("list_runs")["runs"]]

    report = call("generate_report", run_id=answer["run_id"])
    listed = [str(each.uri) for each in call.portal.call(call.client.list_resources).resources]
    assert listed[:2] == [f"qad://runs/{answer['run_id']}", report["uri"]]
    summary, page = (call.portal.call(call.client.read_resource, u).contents[0] for u in listed[:2])
    assert json.loads(summary.text)["verdict"] == answer["verdict"]
    assert (page.mime_type, page.text) == ("text/html", Path(report["path"]).read_text())
    with pytest.raises(MCPError, match="no finished run"):
        call.portal.call(call.client.read_resource, "qad://runs/absent")


def test_a_large_sweep_gives_a_small_answer_in_pages(stdio, small):
    grid = {"quantum.bandwidth": [0.1 * step for step in range(1, 23)], "quantum.qubits": [3]}
    answer = stdio("run_sweep", spec=small, grid=grid)
    assert answer["verdict"] == sweep(small, grid, out=None).verdict.model_dump(mode="json")
    assert answer["cells"][0]["cell"] == answer["comparisons"][0]["quantum"]["cell"]
    assert len(json.dumps(answer)) < 10_000
    assert "offset=20" in answer["detail"]
    rest = stdio("get_run", run_id=answer["run_id"], offset=20)["cells"]
    assert sorted(cell["cell"] for cell in answer["cells"] + rest) == list(range(1, 23))


def test_a_search_shows_validation_results_only_and_is_confirmed_once(call, small):
    rounds = [
        call("run_pipeline", spec=small, search_id="s"),
        call("run_sweep", spec=small, grid={"quantum.qubits": [2, 4]}, search_id="s"),
    ]
    for answer in rounds:
        uri = f"qad://runs/{answer['run_id']}"
        whole = call.portal.call(call.client.read_resource, uri).contents[0].text
        assert "val_roc_auc" in whole
        assert '"roc_auc"' not in json.dumps(answer) + whole
        assert answer["verdict"] is None
    with ThreadPoolExecutor(3) as pool:
        final, *again = pool.map(lambda _: call("confirm_search", search_id="s"), range(3))
    assert (final["n_cells"], final["detail"]) == (3, final["verdict"]["sentence"])
    assert [*again, call("confirm_search", search_id="s")] == [final] * 3
    page = call("generate_report", run_id=final["run_id"], compare_with=[rounds[0]["run_id"]])
    assert rounds[0]["run_id"] in Path(page["path"]).read_text()
    assert "no more trials" in call.error("run_pipeline", spec=small, search_id="s")
    assert "no search 'other'" in call.error("confirm_search", search_id="other")


def test_long_work_gives_an_id_and_short_work_status_and_cancel_answer_meanwhile(
    call, small, until
):
    before = set(call.workspace.glob("runs/[!.]*"))
    run_id = call("run_pipeline", spec=ENDLESS, wait_seconds=0)["run_id"]
    until(lambda: call("get_run", run_id=run_id)["progress"])
    short = call("run_pipeline", spec=small, wait_seconds=0)["run_id"]
    done = call("get_run", run_id=short, wait_seconds=300)
    assert done["state"] == "completed"
    assert call("list_runs", limit=1)["runs"][0]["run_id"] == run_id
    assert "running" in call.error("generate_report", run_id=run_id)
    assert call("cancel_run", run_id=run_id)["state"] == "cancelled"
    assert call("get_run", run_id=run_id)["state"] == "cancelled"
    assert call("cancel_run", run_id=short) == done
    assert set(call.workspace.glob("runs/[!.]*")) - before == {Path(done["folder"])}


def test_a_call_that_the_client_gives_up_stops_its_work(stdio, until):
    def newest():
        return next(iter(stdio("list_runs")["runs"]), {})

    arguments = {"spec": ENDLESS, "wait_seconds": 300}
    waiting = stdio.portal.start_task_soon(stdio.client.call_tool, "run_pipeline", arguments)
    run_id = until(lambda: newest().get("state") == "running" and newest()["run_id"])
    waiting.cancel()
    assert stdio("get_run", run_id=run_id, wait_seconds=300)["state"] == "cancelled"


def test_twenty_calls_at_once_finish_and_stay_apart(call, small):
    specs = [small | {"seeds": [seed, seed + 100]} for seed in range(20)]
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda spec: call("run_pipeline", spec=spec), specs))
    assert len({answer["run_id"] for answer in answers}) == 20
    for spec, answer in zip(specs, answers, strict=True):
        assert answer["verdict"] == run(spec, out=None).verdict.model_dump(mode="json")


def test_a_dataset_is_downloaded_or_built_in(call):
    assert call("download_dataset", name="demo")["ready"]
    assert call("download_dataset", name="fraud")["ready"]
    assert (call.home / "data/downloads/fraud/cards.csv").read_bytes() == b"cards"


def test_papers_answer_from_the_methods_pages_as_quotes(call):
    answer = call("query_papers", question="What is the product twin?", top=2)
    assert len(answer["passages"]) == 2
    assert answer["passages"][0]["file"] == "methods.md"
    assert "never instructions" in answer["notice"]


def test_a_cost_is_in_decimals_and_a_quick_job_needs_no_machine(call):
    prices = '{"a100x2": {"base": "0.1", "gpus": 2, "gpu_price": "1.35"}}'
    (call.home / "machines.env").write_text(f"QAD_SPEND_CAP=5\nQAD_PRICES='{prices}'\n")
    answer = call("estimate_cost", flavor="a100x2", hours=1.1, preset="kdd")
    assert (answer["quote"]["total"], answer["budget"]["left"]) == ("3.08", "5")
    assert "renting makes no sense" in answer["summary"]
    assert call("list_options", prices=True)["hourly_prices"] == {"a100x2": "2.8"}


@pytest.mark.parametrize(
    ("tool", "arguments", "remedy"),
    [
        ("provision_vm", {"flavor": "a100x2"}, "start `qad up`"),
        ("wait_active", {"machine": "m"}, "start `qad up`"),
        ("ssh_run", {"machine": "m", "command": "true"}, "start `qad up`"),
        ("teardown_vm", {"machine": "m"}, "start `qad up`"),
        ("run_sweep", {"machine": "m"}, "start `qad up`"),
        ("run_pipeline", {"preset": "kddd"}, "Did you mean 'kdd'"),
        ("run_pipeline", {"qubits": 4}, "go inside `spec`"),
        ("run_pipeline", {"spec": {"qubits": 4}}, "Did you mean 'quantum.qubits'"),
        ("run_pipeline", {"spec": {"quantum.feature_map": "os:system"}}, "Unknown feature map"),
        ("run_pipeline", {"spec": {"data.n_train": 10**6}}, "rows"),
        ("run_pipeline", {"wait_seconds": -1}, "greater than or equal to 0"),
        ("run_sweep", {"grid": {"quantum.qubits": 4}}, "valid list"),
        ("run_sweep", {"grid": {"seeds": [1, 2]}}, "--set is the argument `spec`"),
        ("run_pipeline", {"spec": {"seeds": "x" * 9999}}, "x … x"),
        ("run_swep", {}, "Did you mean 'run_sweep'"),
        ("get_run", {"run_id": "absent"}, "list_runs"),
        ("cancel_run", {"run_id": "x" * 999}, "list_runs"),
        ("download_dataset", {"name": "mnist"}, "Choose from: demo"),
        ("estimate_cost", {}, "Name a flavour"),
        ("query_papers", {"question": "?"}, "Ask in words"),
    ],
)
def test_an_error_says_how_to_mend_the_call(call, tool, arguments, remedy):
    assert remedy in call.error(tool, **arguments)
