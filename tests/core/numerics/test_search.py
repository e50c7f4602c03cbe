import threading

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from qad_core.numerics.distances import distinct_rows
from qad_core.numerics.search import Index, Search
from qad_core.numerics.threads import in_pieces


def index_of(rows, k=8):
    return Index(rows, Search.fit(rows, len(rows), k))


@pytest.mark.parametrize(("n", "d", "k"), [(8, 1, 8), (33, 5, 1), (500, 37, 12)])
def test_a_search_of_every_cluster_is_scikit_learns(n, d, k):
    rng = np.random.default_rng(n)
    rows, queries = rng.normal(size=(n, d)), rng.normal(size=(51, d))
    expected = NearestNeighbors(n_neighbors=k).fit(rows).kneighbors(queries)[1]
    assert (Index(rows, Search(rows[:7], k)).nearest(queries) == expected).all()


def test_most_true_neighbours_are_found_and_a_row_always_finds_itself():
    rng = np.random.default_rng(0)
    rows, queries = rng.standard_t(3, size=(5000, 6)), rng.standard_t(3, size=(300, 6))
    true = NearestNeighbors(n_neighbors=8).fit(rows).kneighbors(queries)[1]
    assert (index_of(rows).nearest(queries)[:, :, None] == true[:, None]).any(axis=2).mean() > 0.95
    noise = rng.normal(size=(3000, 80))
    assert (index_of(noise).nearest(noise)[:, 0] == np.arange(3000)).all()


def test_ties_and_far_rows_get_the_same_distinct_neighbours_in_any_batch():
    rng = np.random.default_rng(0)
    index = index_of(rng.permutation(np.indices((12, 12, 12)).reshape(3, -1).T * 1.0))
    queries = np.vstack([rng.integers(0, 24, (200, 3)) / 2, [[1e100, -1e100, 0]]])
    found = index.nearest(queries)
    assert (found == np.vstack([index.nearest(row[None]) for row in queries])).all()
    assert all(len(set(line)) == 8 for line in found)


def test_sizes_that_compiled_code_could_not_trust_are_refused():
    rows = np.eye(9)
    with pytest.raises(ValueError, match="probes ≤ 16"):
        Search(rows, 8, probes=17)
    for wrong in rows[:7], rows[:, :5]:
        with pytest.raises(ValueError, match="does not match"):
            Index(wrong, Search(rows, 8))
    with pytest.raises(ValueError, match="does not match"):
        index_of(rows).nearest(rows[:, :5])


def test_distinct_rows_are_numpys():
    rows = np.random.default_rng(0).choice([0, 1.5, np.nan], (200, 4))
    expected = np.unique(rows.view("V32").ravel(), return_index=True, return_inverse=True)[1:]
    np.testing.assert_equal(distinct_rows(rows), expected)


def test_work_within_spread_work_stays_on_its_thread():
    both, strayed = threading.Barrier(2, timeout=60), []

    def outer(start, stop):
        both.wait()
        own = threading.get_ident()
        in_pieces(lambda *_: strayed.append(threading.get_ident() != own), 2000, 1, threads=2)

    in_pieces(outer, 2, 1, threads=2)
    assert strayed == [False] * 4000
