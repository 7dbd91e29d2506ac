import numpy as np
import pytest
from matclip.materials.neighbours import CUTOFF, find_neighbours
from matclip.materials.pymatgen_bridge import to_pymatgen
from samples import BADDELEYITE, CALCITE, GOLD, cell_of, rock_salt


@pytest.mark.parametrize("structure", [GOLD, CALCITE, BADDELEYITE, rock_salt("Cs", "I", 14)])
def test_distances_agree_with_pymatgen(structure):
    cell = cell_of(structure)
    primitive, first_rows = to_pymatgen(cell.crystal), cell.crystal.sites[0]
    ours = find_neighbours(cell).distances
    for site, orbit in zip(primitive, cell.orbits[first_rows], strict=True):
        theirs = sorted(n.nn_distance for n in primitive.get_neighbors(site, CUTOFF))
        np.testing.assert_allclose(ours[orbit], (theirs + [CUTOFF] * 13)[:13], atol=1e-6)
