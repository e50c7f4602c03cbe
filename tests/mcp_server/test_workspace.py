import shutil

import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.runs.spec import RunSpec
from qad_core.studies import STUDIES, find_study
from qad_mcp.workspace import Workspace


@pytest.fixture(scope="module")
def outside(stdio, tmp_path_factory):
    """A table in the workspace, a copy outside it, and links from inside to that copy."""
    folder, inside = tmp_path_factory.mktemp("outside"), stdio.workspace
    rows = np.column_stack(
        [np.random.default_rng(0).normal(size=(400, 4)), np.arange(400) % 5 == 0]
    )
    np.savetxt(folder / "rows.csv", rows, "%g", ",", header="a,b,c,d,label", comments="")
    for name in ("rows.csv", ".hidden.csv"):
        shutil.copy(folder / "rows.csv", inside / name)
    (inside / "set").mkdir()
    for link in ("link.csv", "set/part.h5"):
        (inside / link).symlink_to(folder / "rows.csv")
    (inside / "door").symlink_to(folder)
    (inside / "alias.csv").symlink_to(inside / "rows.csv")
    return folder


def test_a_file_in_the_workspace_is_read(stdio, outside, small):
    data = {"path": "alias.csv", "n_train": 50, "n_val": 50, "n_test": 50}
    assert stdio("run_pipeline", preset="sanity", spec=small | {"data": data})["verdict"]
    assert "no 'absent.csv'" in stdio.error("run_pipeline", spec={"data.path": "absent.csv"})


@pytest.mark.parametrize(
    "path",
    ["{}/rows.csv", "../{.name}/rows.csv", "link.csv", "door/rows.csv", "door/absent", "set"],
)
def test_no_spelling_of_a_path_leaves_the_workspace(stdio, outside, path):
    path = path.format(outside)
    for arguments in (
        {"spec": {"data": {"path": path}}},
        {"spec": {"data.path": path}},
        {"grid": {"data.path": ["rows.csv", path]}},
        {"grid": {"data": [{"name": "sanity", "path": path}]}},
    ):
        for tool in ("run_sweep", "estimate_cost"):
            assert "outside the workspace" in stdio.error(tool, **arguments)


def test_a_preset_is_no_file_and_a_hidden_file_is_no_data(stdio, outside):
    (outside / "spec.yaml").write_text("seeds: 2")
    assert "Unknown preset" in stdio.error("run_pipeline", preset=str(outside / "spec.yaml"))
    assert "hidden file" in stdio.error("run_pipeline", spec={"data.path": ".hidden.csv"})


def test_qads_own_state_is_no_data_even_inside_the_workspace(qad_home):
    (qad_home / "machines.env").write_text("QAD_HYPERSTACK_API_KEY=secret")
    with pytest.raises(QadError, match="own state"):
        Workspace(qad_home.parent).data(f"{qad_home.name}/machines.env")


def test_runs_stay_inside_too(tmp_path):
    elsewhere, root = tmp_path / "elsewhere", tmp_path / "root"
    for folder in (elsewhere, root / "runs/own"):
        folder.mkdir(parents=True)
        (folder / "manifest.json").write_text("{}")
    workspace = Workspace(root)
    assert workspace.saved("own").folder == root / "runs/own"
    (root / "runs/own/report.html").symlink_to(elsewhere / "manifest.json")
    (root / "runs/linked").symlink_to(elsewhere)
    for run_id in ("own", "linked", "../../elsewhere", str(elsewhere)):
        with pytest.raises(QadError, match=r"outside the workspace|no finished run"):
            workspace.saved(run_id)
    (elsewhere / "runs").symlink_to(root)
    with pytest.raises(QadError, match="outside the workspace"):
        Workspace(elsewhere).run_ids()


@pytest.mark.parametrize("study", [None, *STUDIES])
def test_the_only_key_that_names_a_file_is_the_confined_one(study):
    schema = (find_study(study).spec if study else RunSpec).model_json_schema(mode="serialization")

    def paths(node, key):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        if node.get("format", "").endswith("path"):
            yield key
        for member in [*node.get("anyOf", []), *filter(None, [node.get("items")])]:
            yield from paths(member, key)
        for name, member in node.get("properties", {}).items():
            yield from paths(member, f"{key}.{name}")

    assert list(paths(schema, "")) == [".data.path"]


def test_only_a_tools_plain_files_skip_the_checks(tmp_path):
    inside, elsewhere = Workspace(tmp_path / "w"), Workspace(tmp_path / "w", tmp_path / "runs")
    for workspace in inside, elsewhere:
        made = workspace.new_file("model.qad")
        (folder := made.with_name("folder")).mkdir(parents=True)
        (folder / "link").symlink_to(tmp_path / "secret")
        for file in made, made.with_name(".hidden"):
            file.touch()
        assert workspace.data(str(made)) == made
        for refused in folder, made.with_name(".hidden"):
            with pytest.raises(QadError, match=r"outside the workspace|hidden file"):
                workspace.data(str(refused))
