import h5py
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from qad_core.base.errors import QadError
from qad_core.data.datasets import DATASETS, load_table
from qad_core.data.sources import kdd


def test_demo_takes_malignant_samples_as_anomalies():
    table, original = load_table("demo"), load_breast_cancer()
    assert table.columns == tuple(original.feature_names)
    np.testing.assert_array_equal(table.values, original.data)
    assert set(original.target_names[original.target[table.labels == 1]]) == {"malignant"}


def test_demo_reads_the_uci_layout(save):
    table = load_table("demo")
    lines = [
        ",".join([str(i), "BM"[label], *map(str, row)])
        for i, (row, label) in enumerate(zip(table.values, table.labels, strict=True))
    ]
    assert load_table("demo", save(lines, "wdbc.data")).digest == table.digest


def test_sanity_is_repeatable_and_separable():
    table = load_table("sanity")
    radius = np.linalg.norm(table.values, axis=1)
    assert np.quantile(radius[table.labels == 0], 0.99) < radius[table.labels == 1].min()
    assert load_table("sanity").digest == table.digest


def test_sanity_reads_any_labelled_numbers(save):
    table = load_table("sanity", save(["a,Label,b", "1,false,2", "3,TRUE,4"]))
    assert table.columns == ("a", "b")
    assert (table.values.tolist(), table.labels.tolist()) == ([[1, 2], [3, 4]], [0, 1])


@pytest.mark.parametrize("form", ["{}.", "{:.2f}", "{:.18e}", "{:.0E}", "b'{}'"])
def test_a_label_may_be_spelt_as_any_number(form, save):
    table = load_table(
        "sanity", save(["a,label", *(f"{i},{form.format(i % 2)}" for i in range(4))])
    )
    assert table.labels.tolist() == [0, 1, 0, 1]


def connections(*labels):
    return [
        f"{i},{('udp', 'tcp', 'UDP')[i % 3]},http,SF,{'0,' * 37}{label}"
        for i, label in enumerate(labels)
    ]


@pytest.mark.parametrize(
    "header", [[], [",".join([*kdd.COLUMNS, "outcome"])], [",".join(map(str, range(42)))]]
)
@pytest.mark.parametrize(
    "labels",
    [
        ("normal.", "smurf.", "normal."),
        ("Normal", "pod", "b'normal.'"),
        "010",
        ("0.0", "1.0", "0.0"),
    ],
)
def test_kdd_takes_every_label_but_normal_as_an_attack(header, labels, save):
    table = load_table("kdd", save(header + connections(*labels)))
    assert table.labels.tolist() == [0, 1, 0]
    assert table.categories["protocol_type"] == ("tcp", "udp")
    assert table.values[:, :2].tolist() == [[0, 1], [1, 0], [2, 1]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (("normal.", "smurf.", "norm"), "truncated"),
        (("0", "11", "5"), "one class only"),
        (("normal.", '"pod.', 'pod."', "normal."), "stray quote"),
    ],
)
def test_kdd_refuses_labels_that_it_would_misread(labels, message, save):
    with pytest.raises(QadError, match=message):
        load_table("kdd", save(connections(*labels)))


def save_latents(path, values):
    with h5py.File(path, "w") as file:
        file["latent_space"] = values


def test_lhc_latent_takes_the_class_from_the_files_name(tmp_path):
    values = np.arange(40.0).reshape(5, 2, 4)
    save_latents(tmp_path / "latentrep_QCD_sig.h5", values[:3])
    with pytest.raises(QadError, match="one class only"):
        load_table("lhc-latent", tmp_path)
    save_latents(tmp_path / "latentrep_RSGraviton.h5", values[3:])
    table = load_table("lhc-latent", tmp_path)
    assert table.labels.tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_array_equal(table.values, values.reshape(5, 8))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones((2, 2, 3)), "differ in their latent values"),
        (np.ones((2, 8)), "no `latent_space` array of shape"),
        (np.full((2, 2, 4), np.nan), r"latentrep_X\.h5: Data row 1, column 'jet1_z0', is nan"),
    ],
)
def test_lhc_latent_names_the_file_that_does_not_fit(tmp_path, values, message):
    save_latents(tmp_path / "latentrep_QCD.h5", np.zeros((2, 2, 4)))
    save_latents(tmp_path / "latentrep_X.h5", values)
    with pytest.raises(QadError, match=message):
        load_table("lhc-latent", tmp_path)


@pytest.mark.parametrize("name", sorted(set(DATASETS) - {"fraud"}))
def test_another_datasets_file_is_refused_even_when_cached(name, fraud_lines, save):
    path = save(fraud_lines)
    load_table("fraud", path)
    cause = f"as {name} data.*(are missing|is a folder of files)"
    with pytest.raises(QadError, match="No label.*--label" if name == "demo" else cause):
        load_table(name, path)


def test_a_bad_name_or_path_says_why(tmp_path, save):
    for name, path, message in [
        ("frod", None, "Did you mean 'fraud'"),
        ("kdd", tmp_path / "absent.csv", "does not exist"),
        ("kdd", tmp_path, "is a folder"),
        ("kdd", save(b""), "is empty"),
    ]:
        with pytest.raises(QadError, match=message):
            load_table(name, path)


@pytest.mark.parametrize(
    ("name", "file", "n_source_rows", "shape", "n_anomalies"),
    [
        ("kdd", "kdd99/kddcup.data_10_percent.gz", 494_021, (145_585, 41), 57_753),
        ("fraud", "ulb_fraud/creditcard_subset.csv.gz", 23_533, (23_514, 30), 473),
        ("lhc", "lhco2020/rnd_jet_features_100k.csv.gz", 100_000, (100_000, 9), 9_059),
        ("lhc-latent", "lhc_latent", 30_000, (30_000, 16), 10_000),
    ],
)
def test_the_public_files(test_data, name, file, n_source_rows, shape, n_anomalies):
    table = load_table(name, test_data / file)
    assert table.n_source_rows == n_source_rows
    assert (table.values.shape, table.labels.sum()) == (shape, n_anomalies)
