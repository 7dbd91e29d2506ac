import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matclip.analysis.transition_features import (
    CORE,
    STRUCTURAL,
    features_in_cell,
    transition_features,
)
from matclip.api import InputError, Library, StructureFile
from matclip.cli.main import app
from matclip.model.property_predictor import BUNDLED_PREDICTORS
from pymatgen.core import Lattice
from samples import (
    CORUNDUM,
    FLUORITE,
    GOLD,
    RUTILE,
    build,
    cell_of,
    perovskite,
    restated,
    rock_salt,
)
from scipy.special import expit
from typer.testing import CliRunner

IRON = build("Im-3m", Lattice.cubic(2.85), Fe=(0, 0, 0))
GERMANIUM = build("Fd-3m", Lattice.cubic(5.7), Ge=(0, 0, 0))
VO2 = build("P4_2/mnm", Lattice.tetragonal(4.555, 2.851), V=(0, 0, 0), O=(0.3, 0.3, 0))


def sesquioxide(gallium, indium, seed=0):
    """Corundum with some of its 12 metal sites changed, and its cell scaled by Vegard's law."""
    structure = CORUNDUM.copy()
    sites = np.random.default_rng(seed).permutation(structure.indices_from_symbol("Al"))
    for site, symbol in zip(sites, ["Ga"] * gallium + ["In"] * indium, strict=False):
        structure.replace(int(site), symbol)
    return structure.apply_strain(0.008 + (0.046 * gallium + 0.145 * indium) / 12)


def values(prediction):
    return {name: one.value for name, one in prediction.properties.items()}


def test_the_bundled_predictors_are_small_and_hold_no_pickle():
    files = [file for file in BUNDLED_PREDICTORS.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} <= {".json", ".safetensors", ".xz"}
    assert sum(file.stat().st_size for file in files) <= 15e6


@pytest.mark.parametrize(
    ("structure", "metal", "magnetic"),
    [(GOLD, True, False), (IRON, True, True), (CORUNDUM, False, False), (FLUORITE, False, False)],
    ids=["Au", "Fe", "Al2O3", "CaF2"],
)
def test_textbook_materials(library, structure, metal, magnetic):
    said = library.predict(structure).properties
    assert (said["is_metal"].value, said["is_magnetic"].value) == (metal, magnetic)
    assert (said["is_metal"].probability > 0.5, said["band_gap"].value == 0) == (metal, metal)
    assert {one.origin for one in said.values()} == {"predicted"}
    assert all(
        one.interval[0] <= one.value <= one.interval[1] for one in said.values() if one.interval
    )


def test_the_experimental_scale_opens_gaps_that_pbe_misses(library):
    corundum, germanium = (values(library.predict(s)) for s in (CORUNDUM, GERMANIUM))
    assert corundum["band_gap"] == pytest.approx(5.9, abs=0.6)
    assert corundum["formation_energy_per_atom"] == pytest.approx(-3.44, abs=0.15)
    assert corundum["experimental_band_gap"] >= corundum["band_gap"]
    assert germanium["experimental_band_gap"] > germanium["band_gap"] + 0.2


@given(st.integers(0, 10**6))
def test_predictions_do_not_depend_on_the_cell(library, seed):
    assert values(library.predict(restated(RUTILE, seed))) == pytest.approx(
        values(library.predict(RUTILE)), abs=2e-3
    )


def test_a_strange_structure_is_flagged(library):
    assert not library.predict(RUTILE).unlike_training_data
    mixed = rock_salt("Na", "Cl", 5.7).replace_species({"Na": {"Na": 0.5, "K": 0.5}})
    assert "mixed sites" in library.predict(mixed).warnings[0]
    assert library.predict(rock_salt("Cf", "Ne", 12)).unlike_training_data


def test_the_starter_catalogue_answers_property_queries_with_predictions_marked_and_last(library):
    matches = library.search_text("oxides with a band gap above 5 eV", top_k=30).matches
    origins = [match.properties["band_gap"].origin for match in matches]
    assert origins == ["computed"] + ["predicted"] * 29
    assert min(match.properties["band_gap"].value for match in matches) >= 5
    other_scale = library.search_text("experimental band gap between 3 and 3.5 eV")
    assert "scale of measured gaps" in other_scale.query.readings[0].meaning
    assert all(3 <= m.properties["experimental_band_gap"].value <= 3.5 for m in other_scale.matches)


def test_indium_narrows_the_gap_of_a_conductor_and_mixing_costs_energy(library):
    alumina, mixed, india = (
        values(library.predict_conductor(sesquioxide(0, n))) for n in (0, 6, 12)
    )
    assert alumina["band_gap"] > mixed["band_gap"] > india["band_gap"] > 0
    assert mixed["formation_energy"] > max(alumina["formation_energy"], india["formation_energy"])


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_a_conductor_reads_the_same_from_any_cell_and_from_fhi_aims(library, seed):
    structure = sesquioxide(4, 3)
    other = restated(structure, seed)
    lines = [f"lattice_vector {x} {y} {z}" for x, y, z in other.lattice.matrix]
    lines += [f"atom {site.x} {site.y} {site.z} {site.specie}" for site in other]
    aims = StructureFile("\n".join(["# Created by a program", *lines]).encode())
    assert values(library.predict_conductor(aims)) == pytest.approx(
        values(library.predict_conductor(structure)), abs=2e-3
    )


def test_other_chemistry_is_declined(library):
    with pytest.raises(InputError, match="only"):
        library.predict_conductor(RUTILE)
    with pytest.raises(InputError, match="a metal and a non-metal"):
        library.predict_transition(GOLD)


def test_transition_features_agree_with_physics_and_the_published_distances():
    salt = transition_features(cell_of(rock_salt("Na", "Cl", 5.64)))
    madelung = 1.747565 * 14.39965 / 2.82
    assert (salt["v_x"], salt["v_m"]) == pytest.approx((madelung, -madelung), rel=1e-4)
    assert salt["ewald_energy_per_atom"] == pytest.approx(-madelung / 2, rel=1e-4)
    assert salt["est_hubbard_u"] == pytest.approx(47.286 - 5.139 - 14.39965 / 3.988, abs=0.01)
    charges = {"Ti": 4, "O": -2}
    small, large = (features_in_cell(RUTILE * n, charges) for n in (1, 2))
    assert (small["avg_xx_dists"], large["avg_xx_dists"]) == pytest.approx(
        (2.696, 2.864), abs=0.005
    )
    assert small["gii"] < 0.15


def test_transition_classes_and_their_contributions(library):
    def probabilities(structure):
        return {
            name: one.probability
            for name, one in library.predict_transition(structure).classes.items()
        }

    for structure, name in ((VO2, "transition"), (perovskite("Sr", "Ti", "O", 3.905), "insulator")):
        found = probabilities(structure)
        assert max(found, key=found.get) == name
    assert probabilities(restated(VO2, 1)) == pytest.approx(probabilities(VO2), abs=1e-6)
    one = library.predict_transition(VO2).classes["transition"]
    assert expit(one.base_log_odds + sum(c.shap for c in one.contributions)) == pytest.approx(
        one.probability
    )
    assert "Outside the training chemistry" in library.predict_transition(FLUORITE).warnings[0]


def test_over_http_and_on_the_command_line(http, library, tmp_path):
    (tmp_path / "a.cif").write_text(sesquioxide(6, 0).to(fmt="cif"))
    files = {"file": (tmp_path / "a.cif").read_bytes()}
    for model, route in {
        "properties": "",
        "conductor": "/conductor",
        "transition": "/transition",
    }.items():
        command = ["predict", str(tmp_path / "a.cif"), "--model", model]
        printed = CliRunner().invoke(app, [*command, "--format", "json"]).stdout
        assert json.loads(printed) == http.post(f"/v1/predict{route}", files=files).json()
        assert "predicted" in CliRunner().invoke(app, command).stdout


def test_the_service_starts_without_the_specialists_libraries(library):
    code = (
        "import sys; from matclip.service.app import Library; "
        f"Library({str(library.home)!r}).warm_up(); "
        "sys.exit(bool({'xgboost', 'dscribe', 'matminer', 'mendeleev'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def retrain(name, data, out, home):
    runner, environment = CliRunner(), {"MATCLIP_HOME": str(home), "MATCLIP_PREDICTORS": str(out)}
    out.mkdir(exist_ok=True)
    runner.invoke(
        app,
        ["train-predictor", name, str(data), "--out", str(out)],
        env=environment,
        catch_exceptions=False,
    )
    judged = runner.invoke(
        app,
        ["evaluate-predictor", name, str(data), "--seeds", "1"],
        env=environment,
        catch_exceptions=False,
    )
    return json.loads(judged.stdout)


def test_the_conductor_model_retrains(tmp_path):
    rows = []
    for n, (gallium, indium) in enumerate(
        np.random.default_rng(0).integers(0, 7, (50, 2)).tolist()
    ):
        structure = sesquioxide(gallium, indium, n)
        rows.append(
            {
                "id": str(n),
                "split": "test" if n < 10 else "train",
                "lattice": structure.lattice.matrix.ravel().tolist(),
                "atomic_numbers": list(structure.atomic_numbers),
                "frac_coords": structure.frac_coords.ravel().tolist(),
                "formation_energy": 0.02 * indium,
                "band_gap": 9 - 0.2 * gallium - 0.5 * indium,
            }
        )
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "nomad2018.parquet")
    assert retrain("conductor", tmp_path, tmp_path / "own", tmp_path / "home")["mean_rmsle"] < 0.02
    own = Library(tmp_path / "home", predictors=tmp_path / "own")
    assert values(own.predict_conductor(sesquioxide(3, 2)))["band_gap"] == pytest.approx(
        7.4, abs=0.2
    )


def test_the_experimental_gap_retrains(small_library, tmp_path):
    metals = "Li Na K Rb Cs Mg Ca Sr Ba Zn Cd Al Ga Ti".split()
    lines = [
        f"{m}{x},{gap},{n % 5}"
        for n, m in enumerate(metals)
        for x, gap in (("F", 8), ("Se", 2), ("Ni", 0))
    ]
    (tmp_path / "gaps.csv").write_text("\n".join(["composition,gap expt,fold", *lines]))
    assert (
        retrain("experimental-gap", tmp_path / "gaps.csv", tmp_path / "own", small_library.home)[
            "mae"
        ]
        < 0.6
    )


def test_the_transition_classifiers_retrain(tmp_path):
    random, metals = np.random.default_rng(0), "Ti V Cr Mn Fe Co Ni Cu Nb Mo Ru Rh".split()
    compounds = [(f"{metal}O{label + 1}", label, metal) for metal in metals for label in range(3)]

    def write(name, header, row):
        (tmp_path / name).write_text(
            "\n".join(",".join(map(str, r)) for r in [header, *(row(*c) for c in compounds)])
        )

    write(
        "reduced_features_unimputed.csv",
        ["Compound", "Label", "struct_file_path", *CORE],
        lambda f, label, _: [f, label, f, "", *random.normal(label, 0.2, 9)],
    )
    write(
        "raw_features.csv",
        ["struct_file_path", *STRUCTURAL],
        lambda f, *_: [f, *random.random(len(STRUCTURAL))],
    )
    write("groups.csv", ["Compound", "family"], lambda f, _, metal: [f, metal])
    figures = retrain("transition", tmp_path, tmp_path / "own", tmp_path / "home")
    assert figures["ours, family folds"]["transition_auc"] > 0.9
    assert set(figures) == {
        f"{r}, {f} folds" for r in ("ours", "published") for f in ("random", "family")
    }
