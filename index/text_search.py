"""Search by text: enforces what the words state, and ranks within that by the shared space."""

from dataclasses import replace

import numpy as np

from ..materials.errors import InputError, LimitError
from .filters import meet_all
from .options import TextOptions
from .results import Match, Reading, TextQuery, TextResult
from .searchable import Searchable
from .text_clauses import Clause
from .text_reader import ReadQuery

MAX_TEXT_LENGTH = 1000
POOL = 2000  # entries ranked in full: this many by embedding, and as many by everything else
COSINE_WEIGHT, UNREAD_COSINE_WEIGHT = 4.0, 20.0
EXTRA_ELEMENT_COST = 1.5
PREDICTED_COST = 100
REACHABLE_HULL = 0.1  # eV/atom


def check_text(text: str) -> str:
    if not text.strip():
        raise InputError("The text is empty.")
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitError(f"The text has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}.")
    return text


def search_text(library: Searchable, text: str, options: TextOptions) -> TextResult:
    generation, text = library.generation, check_text(text)
    verified = options.mode == "verified"
    read = library.text_reader.read(text) if verified else ReadQuery([], text.split())
    readings = [_reading(clause, n in options.ignore) for n, clause in enumerate(read.clauses)]
    read = replace(read, clauses=[c for n, c in enumerate(read.clauses) if n not in options.ignore])
    filters = list(options.conditions(generation))
    stated = [(clause.meaning, clause.mask) for clause in read.clauses if clause.mask is not None]
    allowed, warnings = meet_all(generation, filters + stated)
    if not readings and not library.embedder.knows_any_word(text):
        warnings.append(
            "None of the words was understood. Try a formula, a name or a class of compounds."
        )
        allowed[:] = False
    elif verified and read.unread:
        warnings.append(f"Not understood, and so not enforced: {' '.join(read.unread)}.")

    target, end = options.target or "structure", options.offset + options.top_k
    query = library.embedder.texts([read.gist or text])[0]
    if verified:
        predicted = generation.mask([])
        for where in [c.predicted for c in read.clauses] + [
            generation.is_predicted(name) for name in options.ranges
        ]:
            predicted |= where
        rows, scores = _rank(library, read, query, target, allowed, predicted)
    else:
        rows, scores = generation.nearest_phases(target, query, end, allowed)
    page = slice(options.offset, end)
    return TextResult(
        query=TextQuery(
            text=text,
            readings=readings,
            unread=read.unread,
            filters=[words for words, _ in filters],
        ),
        total=int(np.count_nonzero(generation.mask(generation["phase"][allowed]))),
        matches=[
            Match(**library.match_fields(*pair))
            for pair in zip(rows[page], scores[page], strict=True)
        ],
        warnings=warnings,
    )


def _rank(
    library: Searchable,
    read: ReadQuery,
    query: np.ndarray,
    target: str,
    allowed: np.ndarray,
    predicted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """One row for each phase, best first, and its rank score."""
    generation, index = library.generation, library.generation.indexes[target]
    rows = np.flatnonzero(allowed)
    merit = library.text_reader.renown + sum(
        (clause.boost for clause in read.clauses), np.float32(0)
    )
    if any(
        clause.kind in ("element", "group", "class") and not clause.negated
        for clause in read.clauses
    ):
        # Simple compounds come first, but "with lithium" does not ask for the metal.
        merit = merit - EXTRA_ELEMENT_COST * np.abs(generation["element_count"] - 2.4)
    # A computed value outranks a predicted one, and a doubtful prediction comes last.
    doubt = predicted * (1 + generation["doubtful"])
    merit = merit - PREDICTED_COST * doubt
    if order := next((clause.order for clause in read.clauses if clause.order), None):
        values = generation[order[0]][rows]
        # The record holder should be a material that could exist.
        fanciful = ~(
            generation["phase_observed"] | (generation["energy_above_hull"] < REACHABLE_HULL)
        )
        keys = (-merit[rows], -values if order[1] else values, fanciful[rows], doubt[rows])
        rows = rows[np.lexsort(keys)][: 2 * POOL]
        rows = rows[generation.first_of_each_phase(rows)]
        return rows, -np.arange(len(rows))
    if len(rows) > 2 * POOL:
        nearest, _ = index.search(query, POOL, allowed)
        rows = np.union1d(nearest, rows[np.argpartition(-merit[rows], POOL)[:POOL]])
    weight = UNREAD_COSINE_WEIGHT if read.unread else COSINE_WEIGHT * bool(read.gist)
    scores = merit[rows] + weight * np.vecdot(index.vectors(rows), query)
    best = np.argsort(-scores, kind="stable")
    best = best[generation.first_of_each_phase(rows[best])]
    return rows[best], scores[best]


def _reading(clause: Clause, ignored: bool) -> Reading:
    kind = "order" if clause.order else "preference" if clause.mask is None else "constraint"
    return Reading(words=clause.words, meaning=clause.meaning, kind=kind, ignored=ignored)
