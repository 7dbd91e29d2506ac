import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matclip.api import NotReadyError, Scan
from matclip.index.pattern_search import embed_scan
from matclip.index.structure_search import embed_cell
from matclip.materials.standard_grid import ANGLES
from matclip.model.checkpoint import BUNDLED, Checkpoint, save_checkpoint
from matclip.model.embedder import Embedder
from matclip.model.rendering import draw
from samples import (
    BADDELEYITE,
    CALCITE,
    CORUNDUM,
    FLUORITE,
    GOLD,
    RUTILE,
    ZINCITE,
    cell_of,
    restated,
    simulate,
)

NAMED = {
    "Al2O3 corundum": CORUNDUM,
    "tetragonal titanium oxide": RUTILE,
    "CaF2": FLUORITE,
    "calcium carbonate": CALCITE,
    "gold": GOLD,
    "wurtzite ZnO": ZINCITE,
    "monoclinic ZrO2": BADDELEYITE,
}


@pytest.fixture(scope="module")
def embedder():
    return Embedder(BUNDLED)


def test_the_bundled_checkpoint_is_small_and_holds_no_pickle():
    files = list(BUNDLED.iterdir())
    assert {file.suffix for file in files} <= {".json", ".safetensors", ".md"}
    assert max(file.stat().st_size for file in files) < 16e6
    assert sum(file.stat().st_size for file in files) <= 25e6


def test_the_three_views_of_a_material_find_each_other(embedder):
    crystals = np.array([embed_cell(embedder, cell_of(s)) for s in NAMED.values()])
    scans = [Scan.of(*simulate([(s, 1)])) for s in NAMED.values()]
    patterns = np.array([embed_scan(embedder, scan, 1.5406) for scan in scans])
    for vectors in (patterns, embedder.texts(list(NAMED))):
        assert vectors.shape == (len(NAMED), 256)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
        assert (vectors @ crystals.T).argmax(axis=1).tolist() == list(range(len(NAMED)))


@given(st.sampled_from(list(NAMED.values())), st.integers(0, 10**6))
def test_a_crystal_embeds_the_same_in_any_cell(embedder, structure, seed):
    a, b = (embed_cell(embedder, cell_of(s)) for s in (structure, restated(structure, seed)))
    np.testing.assert_allclose(a, b, atol=2e-3)


def test_a_text_embeds_the_same_in_any_batch(embedder):
    texts = ["NaCl", "a cubic oxide of barium and titanium with a band gap of 1.8 eV", "metal"]
    np.testing.assert_allclose(
        embedder.texts(texts), [embedder.texts([t])[0] for t in texts], atol=1e-5
    )


def test_the_tokenizer_keeps_chemistry_whole(embedder):
    def names(text):
        return [name for name, _, _ in embedder.model.tokenizer.tokens(text)[1:]]

    assert names("Co") == names("cobalt") == ["Co"]
    assert names("CO") == ["<formula>", "C", "O"]
    assert names("sulphides in P6_3/mmc, 1.5 eV") == ["sulfide", "<P6_3/mmc>", "<eV>"]
    tokens = embedder.model.tokenizer.tokens
    assert tokens("Mg(OH)₂") == tokens("MgO2H2")


def test_a_drawn_peak_has_its_place_area_and_width():
    curve = draw(torch.tensor([[40.03]]), torch.tensor([[3.0]]), torch.tensor([[0.5, 0.5]]))[
        0
    ].numpy()
    assert curve.sum() == pytest.approx(3, rel=1e-3)
    assert np.average(ANGLES, weights=curve) == pytest.approx(40.03, abs=2e-3)
    assert np.ptp(ANGLES[curve > curve.max() / 2]) == pytest.approx(0.5, abs=0.05)


def test_saving_and_loading_changes_no_weight(tmp_path):
    model = Checkpoint(BUNDLED).model()
    save_checkpoint(model, tmp_path)
    for name, weight in Checkpoint(tmp_path).model().state_dict().items():
        assert torch.equal(weight, model.state_dict()[name])


def test_a_missing_or_newer_checkpoint_is_explained(tmp_path):
    with pytest.raises(NotReadyError, match="not a MatCLIP checkpoint"):
        Checkpoint(tmp_path)
    shutil.copytree(BUNDLED, tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"format": 99}))
    with pytest.raises(NotReadyError, match="Upgrade"):
        Checkpoint(tmp_path)
