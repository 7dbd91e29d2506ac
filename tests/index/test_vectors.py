import numpy as np
import pytest
from matclip.index import vectors
from matclip.index.vectors import VectorIndex, write_index

COUNT = 30_000
RANDOM = np.random.default_rng(0)
CLUSTERS = RANDOM.integers(0, 100, COUNT)
VECTORS = (RANDOM.normal(size=(100, 32))[CLUSTERS] + 0.4 * RANDOM.normal(size=(COUNT, 32))).astype(
    np.float32
)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def approximate(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "large.faiss"
    write_index(VECTORS, path, exact_limit=COUNT - 1)
    assert path.with_suffix(".ivf").exists()
    return VectorIndex(path)


@pytest.fixture(autouse=True)
def only_some_lists_are_opened(monkeypatch):
    monkeypatch.setattr(vectors, "LEAST_SCANNED", 0)
    monkeypatch.setattr(vectors, "SCANNED_SHARE", 0.1)


@pytest.mark.parametrize("share", [1, 0.5, 0.2, 0.01])
def test_the_approximate_index_keeps_its_recall_when_a_filter_bars_the_nearest_clusters(
    approximate, share
):
    hits = 0
    for row in range(40):
        allowed = (CLUSTERS - CLUSTERS[row] - 1) % 100 < 100 * share
        rows, cosines = approximate.search(VECTORS[row], 10, allowed)
        assert allowed[rows].all()
        np.testing.assert_allclose(cosines, VECTORS[rows] @ VECTORS[row], atol=1e-5)
        hits += len({*rows} & {*np.argsort(-np.where(allowed, VECTORS @ VECTORS[row], -2))[:10]})
    assert hits >= 0.99 * 400


def test_a_deep_search_returns_as_many_as_were_asked_for(approximate):
    for k in (1000, COUNT + 1):
        rows, _ = approximate.search(VECTORS[0], k, np.ones(COUNT, bool))
        assert len(set(rows)) == min(k, COUNT)
