import pytest

from qad_core import QadError, RunSpec
from qad_core.base.trees import parse_overrides
from qad_core.runs.presets import PRESETS, load_spec


def with_set(*assignments, source="demo"):
    return load_spec(source, parse_overrides(assignments))


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_survives_json(name):
    spec = load_spec(name)
    assert spec.data.name == name.removeprefix("reference-")
    assert RunSpec.model_validate_json(spec.model_dump_json()).digest() == spec.digest()


def test_the_default_spec_is_the_demo():
    assert RunSpec() == load_spec("demo")


def test_overrides_merge_into_a_preset_and_leave_it_alone():
    spec = with_set("data.n_test=40", "quantum={reps: 1}", "seeds=[3, 5]", source="reference-kdd")
    assert (spec.data.n_train, spec.data.n_test, spec.seed_list) == (60, 40, (3, 5))
    assert (spec.quantum.reps, spec.quantum.scorers) == (1, ("qsvm",))
    assert load_spec("reference-kdd").data.n_test == 300
    assert spec.digest() != load_spec("reference-kdd").digest()


def test_values_as_people_type_them():
    spec = with_set("quantum.bandwidth=1e-2", "quantum.scorers=gp", "quantum.entanglement=none")
    assert (spec.quantum.bandwidth, spec.quantum.scorers) == (0.01, ("gp",))
    assert spec.quantum.entanglement == "none"


def test_the_last_override_wins():
    spec = with_set("quantum.reps=1", "quantum={reps: 3, qubits: 5}", "quantum.reps=4")
    assert (spec.quantum.reps, spec.quantum.qubits) == (4, 5)


def test_sizes_follow_the_dataset():
    assert with_set("data.name=kdd") == load_spec("kdd")
    assert load_spec("kdd").data.n_train > load_spec("demo").data.n_train


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_names_its_data_relative_to_itself(tmp_path, encoding):
    path = tmp_path / "spec.yaml"
    path.write_text("seeds: 3\r\ndata: {name: fraud, path: cards.csv}\r\n", encoding)
    spec = load_spec(path, {"quantum.qubits": 4})
    assert (spec.seeds, spec.quantum.qubits, spec.data.path) == (3, 4, tmp_path / "cards.csv")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("quantum.qbits=4", "Did you mean 'quantum.qubits'"),
        ("qubits=4", "Did you mean 'quantum.qubits'"),
        ("quantom.reps=4", "Did you mean 'quantum.reps'"),
        ("seed=4", "Did you mean 'seeds'"),
        ("data.name=kd", "Did you mean 'kdd'"),
        ("encoder.kind=PCA", "Did you mean 'pca'"),
        ("quantum.feature_map=dence", "Did you mean 'dense'"),
        ("quantum.feature_map=os.system", "Unknown feature map"),
        ("quantum.feature_map=!!python/name:os.system", "not valid YAML"),
        ("quantum.entanglement=rng", "Did you mean 'ring'"),
        ("quantum.backend=lightning", "Did you mean 'lightning"),
        ("quantum.scorers=[gp, qsvn]", "Did you mean 'qsvm'"),
        ("baselines=[isolation]", "Did you mean 'isolation_forest'"),
        ("baselines=[]", "at least one"),
        ("baselines=[knn, knn]", "may appear once"),
        ("seeds=[1, 1]", "may appear once"),
        ("seeds=0", "Expected a count"),
        ("seeds=[-1]", "Expected a count"),
        ("seeds=yes", "Expected a count"),
        ("quantum.bandwidth=.nan", "Expected auto or a positive number"),
        ("quantum.max_angle=-1", "Expected auto or a positive number"),
        ("quantum={angles: minmax, bandwidth: 2}", "no bandwidth"),
        ("quantum.qubits=2.5", "quantum.qubits: .* whole number"),
        ("encoder=pca", "Set one of: encoder.kind"),
        ("seeds", "Expected key=value"),
        ("seeds=[1", "not valid YAML"),
    ],
)
def test_bad_settings_name_their_cause(assignment, message):
    with pytest.raises(QadError, match=message):
        with_set(assignment)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("referance-kdd", "Did you mean 'reference-kdd'"),
        ("missing.yaml", "Cannot read the spec"),
        ("cards.csv", "--data cards.csv"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(QadError, match=message):
        load_spec(source)


def test_a_spec_may_have_dotted_keys(tmp_path):
    (tmp_path / "spec.yaml").write_text("quantum.qubits: 3\nquantum: {reps: 1}\ndata.path: a.csv")
    spec = load_spec(tmp_path / "spec.yaml")
    assert (spec.quantum.qubits, spec.quantum.reps, spec.data.path) == (3, 1, tmp_path / "a.csv")
    assert load_spec({"quantum.qubits": 3}) == load_spec({"quantum": {"qubits": 3}})
