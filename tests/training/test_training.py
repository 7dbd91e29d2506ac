import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from matclip.api import InputError, Library, NotReadyError
from matclip.api.probe import fit_probe
from matclip.cli.main import app
from matclip.materials.standard_grid import ANGLES
from matclip.model.checkpoint import Checkpoint
from matclip.model.embedder import Embedder
from matclip.training.augmentation import realistic_scans
from matclip.training.config import CONFIGS, read_config
from matclip.training.dataset import load_dataset
from matclip.training.evaluation import retrieval_figures
from matclip.training.loop import train
from matclip.training.loss import info_nce
from matclip.training.pipeline import prepare_run
from pymatgen.core import Element
from safetensors.torch import load_file
from samples import dft_rows, perovskite, rock_salt, wurtzite
from typer.testing import CliRunner

CATIONS = ["Li", "Na", "K", "Rb", "Mg", "Ca", "Sr", "Ba", "Ti", "Fe", "Ni", "Zn"]
ANIONS = ["O", "S", "Se", "F", "Cl", "Br"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A lab's own catalogue of 216 structures, with no splits given."""
    folder, rows = tmp_path_factory.mktemp("lab"), []
    for cation, anion in product(CATIONS, ANIONS):
        bond = float(Element(cation).atomic_radius + Element(anion).atomic_radius)
        for structure in (
            rock_salt(cation, anion, 2 * bond),
            wurtzite(cation, anion, 1.6 * bond, 2.6 * bond),
            perovskite("Cs", cation, anion, 2 * bond),
        ):
            rows.append(
                dft_rows()[0]
                | {
                    "id": f"lab-{len(rows)}",
                    "band_gap": 0.0 if cation in ("Ti", "Fe", "Ni") else 3.0,
                    "formation_energy_per_atom": -Element(anion).X / 2,
                    "total_magnetization": float(cation == "Fe"),
                    "lattice": structure.lattice.matrix.ravel().tolist(),
                    "atomic_numbers": list(structure.atomic_numbers),
                    "frac_coords": structure.frac_coords.ravel().tolist(),
                }
            )
    pq.write_table(pa.Table.from_pylist(rows), folder / "lab.parquet")
    library = Library(folder / "home")
    library.import_source(folder / "lab.parquet")
    return library


@pytest.fixture
def run(lab, tmp_path):
    prepare_run(lab.catalogue, tmp_path / "run")
    return tmp_path / "run"


def history(run):
    return json.loads((run / "checkpoint/history.json").read_text())


def test_one_command_gives_a_checkpoint_that_serves_and_its_report(lab, tmp_path):
    home = shutil.copytree(lab.home, tmp_path / "home")
    result = CliRunner().invoke(
        app, ["train", "--config", "tiny"], env={"MATCLIP_HOME": str(home)}, catch_exceptions=False
    )
    run = home / "runs/tiny"
    losses = [epoch["train"]["total"] for epoch in history(run)["epochs"]]
    assert losses[-1] < 0.7 * losses[0]
    assert str(run / "checkpoint") in result.stdout
    assert {p.name for p in (run / "report").iterdir()} == {
        "README.md",
        "figures.json",
        "embeddings.png",
        "training.png",
    }
    assert list((run / "tensorboard").glob("events.*"))
    retrieval = json.loads((run / "report/figures.json").read_text())["retrieval"]
    assert retrieval["pattern → crystal"]["MRR"] > retrieval["random"]["MRR"]
    own = Library(home, run / "checkpoint")
    own.reindex()
    assert own.search_text("rock salt NaCl").matches[0].formula == "NaCl"


def test_evaluate_reports_six_directions_beside_baselines(lab, tmp_path):
    result = CliRunner().invoke(
        app,
        ["evaluate", "--out", str(tmp_path)],
        env={"MATCLIP_HOME": str(lab.home)},
        catch_exceptions=False,
    )
    assert result.stdout.count(" → ") == 6
    assert all(word in result.stdout for word in ("random", "composition only", "majority class"))
    assert (
        json.loads((tmp_path / "figures.json").read_text())["retrieval"]["text → crystal"]["R@1"]
        > 0.8
    )


def test_no_formula_is_in_two_splits(run):
    dataset = load_dataset(run / "data")
    pairs = {
        (facts.formula, split)
        for facts, split in zip(dataset.facts, dataset.columns["split"], strict=True)
    }
    assert len(pairs) == len({formula for formula, _ in pairs})
    assert {split for _, split in pairs} == {"train", "val", "test"}


def test_a_killed_run_resumes_to_the_same_weights_without_pymatgen_or_faiss(run, tmp_path):
    whole, config = shutil.copytree(run, tmp_path / "whole"), tmp_path / "long.toml"
    config.write_text((CONFIGS / "tiny.toml").read_text().replace("epochs = 6", "epochs = 12"))
    barred = ["pymatgen", "faiss", "gemmi", "spglib", "pydantic", "tensorboard"]
    bare = (
        f"import sys, runpy; sys.modules.update(dict.fromkeys({barred}));"
        "runpy.run_module('matclip.training.loop', run_name='__main__')"
    )
    command = [sys.executable, "-c", bare, str(config)]
    process = subprocess.Popen([*command, str(run)], stderr=subprocess.DEVNULL)
    while not (run / "state.pt").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    for folder in (run, whole):
        subprocess.run([*command, str(folder)], check=True, capture_output=True)
    assert (
        Checkpoint(run / "checkpoint").fingerprint == Checkpoint(whole / "checkpoint").fingerprint
    )
    with pytest.raises(InputError, match="another config"):
        train(read_config("tiny"), run)


def test_training_stops_early_and_keeps_the_best_epoch(run):
    config = read_config("tiny")
    train(replace(config, schedule=replace(config.schedule, epochs=200, patience=2)), run)
    losses = [epoch["val"]["total"] for epoch in history(run)["epochs"]]
    assert len(losses) == np.argmin(losses) + 3 < 200


def torchrun(*arguments, **environment):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--local-addr=127.0.0.1",
    ]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(
        [*launcher, *rendezvous, *map(str, arguments)],
        env=os.environ | loopback | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_two_processes_train_one_model(lab, tmp_path):
    torchrun(
        "-m",
        "matclip.cli",
        "train",
        "--config",
        "tiny",
        "--out",
        tmp_path,
        MATCLIP_HOME=str(lab.home),
    )
    record = history(tmp_path)
    assert record["processes"] == 2
    assert record["epochs"][-1]["train"]["total"] < record["epochs"][0]["train"]["total"]
    assert (tmp_path / "report/README.md").exists()


def test_gathered_negatives_give_the_gradient_of_one_large_batch():
    torchrun(Path(__file__).with_name("gathered_gradient.py"))


def test_the_published_recipe_trains_on_a_pretrained_backbone(run):
    config = read_config("reference")
    assert config.model.text.backbone == "m3rg-iitd/matscibert"
    text = replace(config.model.text, backbone="google-bert/bert-base-uncased")
    config = replace(
        config,
        model=replace(config.model, text=text),
        data=replace(config.data, split="split", epoch_size=8, batch_size=4, validation_size=4),
        schedule=replace(config.schedule, epochs=1),
    )
    checkpoint = train(config, run)
    names = [name for file in checkpoint.glob("*.safetensors") for name in load_file(file)]
    assert {name.split(".")[4] for name in names if name.startswith("text.bert.encoder")} == {
        "10",
        "11",
    }
    assert Embedder(checkpoint).texts(["NaCl is a Cubic material."]).shape == (1, 256)


def test_twins_are_not_negatives():
    logits = torch.tensor([[9.0, 9, 0], [9, 9, 0], [0, 0, 9]], dtype=torch.float64)
    labels = torch.tensor([1, 1, 2])
    assert info_nce(logits, labels[:, None] == labels) < 1e-3
    plain = torch.nn.functional.cross_entropy(logits, torch.arange(3), label_smoothing=0.1)
    assert info_nce(logits, torch.eye(3, dtype=torch.bool), 0.1) == pytest.approx(plain.item())


def test_augmentation_is_seeded_and_keeps_peaks_near_their_place():
    q, ones = torch.full((300, 8), 1 / 2.25), torch.ones(300, 8)
    directions = torch.tensor([1 / 3] * 3 + [0.0] * 3).expand(300, 8, 6)

    def scans(seed):
        return realistic_scans(
            q, ones, directions, ones[:, 0] < 0, torch.Generator().manual_seed(seed)
        )[0]

    assert torch.equal(scans(1), scans(1))
    assert not torch.equal(scans(1), scans(2))
    tops = ANGLES[(scans(1)[:, 0] - scans(1)[:, 0].roll(40, 1))[:, 40:].argmax(1) + 40]
    assert np.median(tops) == pytest.approx(40.04, abs=0.1)
    assert 0.2 < (scans(1)[:, 1].min(1).values == 0).float().mean() < 0.8


def test_retrieval_figures():
    similarity = np.array([[3.0, 1, 0], [5, 4, 0], [1, 1, 1]])
    assert retrieval_figures(similarity)["MRR"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)
    assert retrieval_figures(np.zeros((20, 20)), break_ties=True)["R@5"] == pytest.approx(0.25)


def test_an_unknown_setting_is_named(tmp_path):
    (tmp_path / "c.toml").write_text("[data]\nbatchsize = 3")
    with pytest.raises(InputError, match="batchsize"):
        read_config(tmp_path / "c.toml")


def test_a_probe_beats_its_baseline_however_the_table_was_saved(lab, tmp_path):
    generation, table = lab.searchable.generation, tmp_path / "table.csv"
    rows = list(
        zip(generation["id"], generation["density"], generation["structure_types"], strict=True)
    )
    table.write_text("id,density,kind\n" + "".join(f"{i},{d},{k}\n" for i, d, k in rows))
    clean, _ = fit_probe(lab, table, "density")
    assert clean["held_out_mae"] < 0.5 * clean["median_baseline_mae"]
    classes, _ = fit_probe(lab, table, "kind")
    assert classes["held_out_accuracy"] > classes["majority_baseline"] + 0.3
    german = "".join(f"{str(d).replace('.', ',')};{i}\n\n" for i, d, _ in rows)
    table.write_text(f"Messungen\nDensity;ID\n{german};lab-0\n", encoding="utf-16")
    assert fit_probe(lab, table, "density") == (
        clean,
        ["1 rows have no density, and were left out."],
    )


def test_the_property_network_retrains_and_the_index_follows_it(lab, tmp_path):
    home, out = shutil.copytree(lab.home, tmp_path / "home"), tmp_path / "own"
    command = ["train-predictor", "properties", "--out", str(out), "--epochs", "60"]
    CliRunner().invoke(app, command, env={"MATCLIP_HOME": str(home)}, catch_exceptions=False)
    environment = {"MATCLIP_HOME": str(home), "MATCLIP_PREDICTORS": str(out)}
    figures = json.loads(
        CliRunner().invoke(app, ["evaluate-predictor", "properties"], env=environment).stdout
    )
    assert figures["band_gap_mae"] < 0.5
    own = Library(home, predictors=out)
    with pytest.raises(NotReadyError, match="matclip index"):
        own.search_text("NaCl")
    own.make_ready()
    assert own.search_text("NaCl").matches
