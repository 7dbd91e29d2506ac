import numpy as np
import pytest
from matclip.api import InputError, StructureFile


def test_a_query_lands_beside_its_matches(library):
    ids = [match.id for match in library.search_text("garnet", top_k=3).matches]
    vector = library.embed_structure(StructureFile(library.material(ids[0]).cif.encode())).embedding
    found = library.locate(vector, ids)
    query = np.array([found.query.x, found.query.y])
    matches, landmarks = (
        np.array([[p.x, p.y] for p in points]) for points in (found.matches, found.landmarks)
    )
    assert (
        np.linalg.norm(matches - query, axis=1).max()
        < 0.1
        < np.linalg.norm(landmarks - query, axis=1).mean()
    )


def test_a_vector_of_another_space_is_refused(library):
    with pytest.raises(InputError, match="256 numbers"):
        library.locate([1.0, 0.0])
