import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matclip.api import InputError, LimitError
from matclip.index.text_quantities import extract_quantities
from pymatgen.core import Composition


@pytest.mark.parametrize(
    ("query", "formula", "spacegroup"),
    [
        ("TiO₂", "TiO2", None),
        ("caco3", "CaCO3", None),
        ("O2Ti1", "TiO2", None),
        ("CoO", "CoO", 225),
        ("TiN", "TiN", 225),
        ("tin", "Sn", None),
        ("Ca(OH)2", "Ca(HO)2", 164),
        ("CaSO4·2H2O", "CaH4SO6", 15),
        ("gallium nitride", "GaN", 186),
        ("iron(III) oxide", "Fe2O3", 167),
        ("ferrous sulphide", "FeS", None),
        ("silicon dioxide", "SiO2", None),
        ("anatase", "TiO2", 141),
        ("rutile", "TiO2", 136),
        ("corrundum", "Al2O3", 167),
        ("table salt", "NaCl", 225),
        ("cubic GaN", "GaN", 225),
        ("ZnS space group P 63 m c", "ZnS", 186),
        ("bcc iron", "Fe", 229),
        ("potassium dichromate", "K2Cr2O7", None),
        ("lead selenite", "PbSeO3", None),
        ("lead sulfite", "PbSO3", None),
        ("lead sulfate", "PbSO4", None),
        ("iron(III) sulfate", "Fe2(SO4)3", None),
        ("ferrous sulfate", "FeSO4", None),
        ("aluminium hydroxide", "Al(HO)3", None),
        ("sodium bicarbonate", "NaHCO3", None),
        ("what is the structure of calcium fluoride?", "CaF2", 225),
    ],
)
def test_lookups(library, query, formula, spacegroup):
    first = library.search_text(query).matches[0]
    assert first.formula == formula
    assert spacegroup in (None, first.spacegroup_number)


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("lead-free halide perovskites", {4}),
        ("perovskites without Pb or Sn", {5}),
        ("nitrides with a band gap above 3 eV", {7}),
        ("gap between 1,5 and 1,75 eV", {6}),
        ("stable metallic nitrides", {9}),
        ("non-metallic stable nitrides", {6, 7}),
        ("nitrides that are not metallic", {6, 7, 8}),
        ("magnetic semiconductors", {10}),
        ("hexagonal or tetragonal", {1, 6, 7}),
        ("bromides and oxides with tin or cobalt", {4, 10}),
        ("Ti-O", {1}),
        ("compounds containing only Ti, Sr and O", {5}),
        ("half-Heusler thermoelectrics", {12}),
        ("alkaline earth titanates", {5}),
        ("hypothetical", {8, 11}),
        ("polar nitrides", {6, 7}),
        ("sapphire", {2}),
        ("shear modulus above 120 GPa", {2}),
    ],
)
def test_constraints_are_enforced_exactly(library, query, numbers):
    result = library.search_text(query, source="mp", top_k=20)
    assert {match.id for match in result.matches} == {f"mp-{n}" for n in numbers}
    assert result.total == len(numbers)
    assert not result.warnings


@pytest.mark.parametrize(
    ("text", "name", "bounds"),
    [
        ("band gap of at least 2 eV", "band_gap", (2, None)),
        ("Eg<500meV", "band_gap", (None, 0.5)),
        ("1.1-1.5 eV gap", "band_gap", (1.1, 1.5)),
        ("1 < band gap < 2", "band_gap", (1, 2)),
        ("gap 3 eV or more", "band_gap", (3, None)),
        ("no more than 5 g/cc", "density", (None, 5)),
        ("denser than 10,000 kg/m3", "density", (10, None)),
        ("formation energy from -3 to -2 eV/atom", "formation_energy_per_atom", (-3, -2)),
        ("within 50 meV/atom of the hull", "energy_above_hull", (None, 0.05)),
        ("shear modulus around 100 GPa", "shear_modulus", (90, 110)),
        ("absorbs below 400 nm", "experimental_band_gap", (3.0996, None)),
    ],
)
def test_quantities(text, name, bounds):
    (quantity,) = extract_quantities(text, "§")[1]
    assert (quantity.name, quantity.bounds) == (name, pytest.approx(bounds, abs=1e-4))


def test_a_superlative_orders_and_an_unphysical_value_never_wins(library):
    assert [m.id for m in library.search_text("highest shear modulus", source="mp").matches] == [
        "mp-2",
        "mp-1",
    ]


def test_a_polymorph_name_reaches_the_dft_source(library):
    assert library.search_text("corundum", source="mp").matches[0].name == "Corundum"


def test_the_reading_is_shown_with_the_gap_scale(library):
    readings = library.search_text("oxides, gap above 1 eV, no lead").query.readings
    assert [reading.words for reading in readings] == ["oxides", "gap above 1 eV", "no lead"]
    assert "PBE" in readings[1].meaning
    assert readings[2].meaning == "lacks Pb"


def test_the_constraint_that_nothing_meets_is_named(library):
    result = library.search_text("nitrides with a band gap above 9 eV")
    assert not result.matches
    assert "band_gap ≥ 9" in result.warnings[0]


def test_nonsense_is_flagged(library):
    result = library.search_text("zxqvy wrrbl")
    assert not result.matches
    assert "None of the words" in result.warnings[0]
    assert "zxqvy" in library.search_text("zxqvy oxides").warnings[0]


def test_pages_follow_on(library):
    def ids(**options):
        return [match.id for match in library.search_text("copper sulfides", **options).matches]

    assert ids(top_k=5) + ids(top_k=5, offset=5) == ids(top_k=10)
    assert all(
        {"Cu", "S"} <= set(Composition(library.material(i).formula).as_dict()) for i in ids()
    )


def test_the_whole_vocabulary_can_be_read(library):
    reader = library.searchable.text_reader
    meanings = [*reader.vocabulary["synonyms"].values(), *reader.vocabulary["names"].values()]
    meanings += [use[k] for use in reader.vocabulary["uses"].values() for k in use if k != "like"]
    assert {m: read.unread for m in meanings if (read := reader.read(m, nested=True)).unread} == {}
    assert all(make().meaning for make in reader.phrases.values())


def test_empty_and_overlong_text_is_refused(library):
    with pytest.raises(InputError, match="empty"):
        library.search_text("  ")
    with pytest.raises(LimitError):
        library.search_text("oxide " * 200)


WORDS = (
    "no or and , -free only Fe oxide (III) di dioxide hydrate pentahydrate § 3 eV < > - ( ) · "
    "Fe0 H2O spacegroup space group 999 cubic widest gap spinel cathode rare earth D Li-O nm "
    "0 halide phosphate"
).split()


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(WORDS) | st.text(min_size=1, max_size=4), min_size=1, max_size=7),
    st.sampled_from([" ", ""]),
)
def test_any_words_give_an_answer(library, words, joint):
    assert len(library.search_text("a " + joint.join(words), top_k=2).matches) <= 2


def test_every_ion_finds_only_salts_that_hold_its_elements(library):
    found = 0
    for names, (ion, _) in library.searchable.text_reader.vocabulary["ions"].items():
        result = library.search_text(f"{names.split('|')[0]} salts", top_k=3)
        assert not result.query.unread, names
        if result.query.readings[0].meaning.startswith("a salt of"):
            found += len(result.matches)
            for match in result.matches:
                assert {*Composition(ion)} <= {*Composition(match.formula)}, names
    assert found > 20


@pytest.mark.parametrize("query", ["titanium peroxide", "calcium azide", "sodium permanganate"])
def test_a_salt_that_the_catalogue_lacks_is_not_replaced_by_a_relative(library, query):
    assert library.search_text(query).matches == []
