"""Search by structure: the same structure first, then similar ones."""

import numpy as np

from ..materials.comparison import is_same_structure
from ..materials.composition import composition_distance, formula_of
from ..materials.crystal import StandardCell
from ..materials.elements import HYDROGEN
from ..materials.framework import SAME_FRAMEWORK, Framework
from ..materials.lines import strongest_lines
from ..materials.spacegroups import spacegroup_symbols, unhanded
from ..model.embedder import Embedder
from ..model.graphs import Graphs
from .filters import meet_all
from .options import StructureOptions
from .results import StructureMatch, StructureQuery, StructureResult
from .searchable import Searchable
from .structure_types import structure_types

SAME_COMPOSITION = 0.004
MOST_COMPARED, MOST_FRAMEWORKS = 12, 600


def embed_cell(embedder: Embedder, cell: StandardCell) -> np.ndarray:
    return embedder.structures(Graphs.of([cell]), strongest_lines(cell)[None])[0]


def search_structure(
    library: Searchable, cell: StandardCell, options: StructureOptions, notes: list[str]
) -> StructureResult:
    generation, framework, types = library.generation, Framework.of(cell), structure_types(cell)
    conditions = list(options.conditions(generation))
    if options.framework:
        conditions.append(
            ("the same framework", generation["signature"] == framework.signature_code)
        )
    allowed, warnings = meet_all(generation, conditions)
    query, target = embed_cell(library.embedder, cell), options.target or "structure"
    identical = _identical(library, cell, query, allowed) if options.verifies("structure") else {}
    ranked = {}
    if len(identical) < options.top_k:
        depth = MOST_FRAMEWORKS if options.framework else options.top_k
        rows, scores = generation.nearest_phases(target, query, depth, allowed)
        ranked = dict(zip(rows.tolist(), scores.tolist(), strict=True))

    matches, shown = [], set()
    for row, score in [*identical.items(), *ranked.items()]:
        if len(matches) == options.top_k:
            break
        if generation["phase"][row] in shown:
            continue
        alike = row in identical or (
            generation["signature"][row] == framework.signature_code
            and framework.distance(Framework.of(generation.entry(row).cell)) <= SAME_FRAMEWORK
        )
        if alike or not options.framework:
            shown.add(generation["phase"][row])
            fields = library.match_fields(row, score)
            matches.append(
                StructureMatch(**fields, identical=row in identical, same_framework=alike)
            )
    understood = StructureQuery(
        formula=formula_of(cell),
        spacegroup_number=cell.spacegroup,
        spacegroup_symbol=spacegroup_symbols()[cell.spacegroup],
        structure_types=types,
        disordered=bool((cell.crystal.occupancies < 0.999).any()),
        filters=[words for words, _ in conditions],
    )
    return StructureResult(query=understood, matches=matches, warnings=notes + warnings)


def _identical(
    library: Searchable, cell: StandardCell, query: np.ndarray, allowed: np.ndarray
) -> dict[int, float]:
    """Rows of the same structure, one for each phase and the closest first, with cosines."""
    generation, amounts = library.generation, cell.crystal.amounts
    rows = np.flatnonzero(
        allowed
        & (generation.fractions[amounts > 0].sum(axis=0) + generation.fractions[HYDROGEN] > 0.99)
    )
    rows = rows[composition_distance(generation.fractions[:, rows].T, amounts) <= SAME_COMPOSITION]
    cosines = generation.indexes["structure"].vectors(rows) @ query
    # Rounding lets exact copies tie, so that the order does not hang on the last bits.
    order = np.lexsort((-generation["familiarity"][rows], -cosines.round(5)))
    order = order[generation.first_of_each_phase(rows[order])][:MOST_COMPARED]
    return {
        int(rows[n]): float(cosines[n])
        for n in map(int, order)
        if unhanded(int(generation["spacegroup"][rows[n]])) == unhanded(cell.spacegroup)
        or cosines[n] > 0.97
        if is_same_structure(cell, generation.entry(rows[n]).cell)
    }
