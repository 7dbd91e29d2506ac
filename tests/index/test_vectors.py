import numpy as np
import pytest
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
    assert path.with_suffix(".codes").exists()
    return VectorIndex(path)


@pytest.mark.parametrize("share", [1, 0.5, 0.2, 0.05, 0.01])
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


def test_long_vectors_do_not_overflow_the_sum_of_their_codes(tmp_path):
    signs = np.random.default_rng(1).choice(np.float32([-1, 1]), (3000, 768)) / np.float32(768**0.5)
    write_index(signs, tmp_path / "long.faiss", exact_limit=0)
    index = VectorIndex(tmp_path / "long.faiss")
    assert [index.search(v, 1, np.ones(3000, bool))[0][0] for v in signs[:20]] == [*range(20)]
