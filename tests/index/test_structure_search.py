import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import BADDELEYITE, CALCITE, RUTILE, ZINCITE, restated, rock_salt, wurtzite


@given(st.sampled_from([RUTILE, CALCITE, ZINCITE, BADDELEYITE]), st.integers(0, 10**6))
@example(structure=BADDELEYITE, seed=11709)  # here a loose symmetry search misses the origin
def test_the_same_structure_comes_first_however_it_is_written(library, structure, seed):
    plain, other = (
        library.search_structure(s, top_k=5) for s in (structure, restated(structure, seed))
    )
    assert other.matches[0].identical
    assert other.matches[0].formula == other.query.formula == structure.reduced_formula
    assert [match.id for match in other.matches] == [match.id for match in plain.matches]


def test_a_polymorph_is_not_identical(library):
    matches = library.search_structure(
        wurtzite("Ga", "N", 3.19, 5.19), source="mp", top_k=12
    ).matches
    assert [match.id for match in matches if match.identical] == ["mp-6"]


def test_the_same_framework_with_any_elements(library):
    matches = library.search_structure(RUTILE, framework=True, top_k=8).matches
    assert {"SnO2", "MgF2"} & {match.formula for match in matches}
    assert all(match.same_framework and "rutile" in match.structure_types for match in matches)


def test_disorder_is_kept(library):
    mixed = rock_salt("Na", "Cl", 5.8).replace_species({"Na": {"Na": 0.77, "K": 0.23}})
    result = library.search_structure(mixed)
    assert (result.query.formula, result.query.disordered) == ("K0.23Na0.77Cl", True)
    assert not any(match.identical for match in result.matches if match.formula == "NaCl")


@pytest.mark.parametrize("target", ["xrd", "text"])
def test_other_indexes_can_be_searched(library, target):
    assert "CaCO3" in [
        m.formula for m in library.search_structure(CALCITE, target=target, top_k=3).matches
    ]
