"""Search by powder pattern: settles the wavelength, then retrieves or identifies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..materials.errors import InputError
from ..materials.preparation import prepare
from ..materials.radiation import ANODES, anode_of, parse_wavelength
from ..materials.reflections import CU_K_ALPHA1
from ..materials.scan import Scan
from ..materials.standard_grid import to_standard_grid
from ..model.embedder import Embedder
from .filters import meet_all
from .identification import FITTED_PHASES, Identification
from .options import PatternOptions
from .pattern_report import CONFIDENT, report
from .ranking import Ranking
from .results import PatternMatch, PatternQuery, PatternResult
from .searchable import Searchable

# How common each tube is, as a log-probability against copper.
ANODE_PRIORS = {"Cu": 0.0, "Co": -4.0, "Mo": -5.5, "Cr": -6.5, "Fe": -6.5, "Ag": -8.0}
ALWAYS_TRIED = ("Cu", "Co")


@dataclass(frozen=True, eq=False)
class Attempt:
    """The scan under one wavelength."""

    wavelength: float
    identification: Identification
    ranking: Ranking | None


def settle_wavelength(scan: Scan, requested: float | str | None) -> tuple[float, str, list[str]]:
    """The wavelength, where it came from, and warnings."""
    stated = scan.wavelength
    if requested is None:
        if stated:
            return stated, "file", []
        return (
            CU_K_ALPHA1,
            "assumed",
            [f"No wavelength was given, so {_name(CU_K_ALPHA1)} was used."],
        )
    wavelength = parse_wavelength(requested)
    same_tube = stated and anode_of(stated) and anode_of(stated) == anode_of(wavelength)
    if stated and not same_tube and abs(stated / wavelength - 1) > 2e-4:
        return (
            wavelength,
            "request",
            [f"The file states {_name(stated)}, but the request's {_name(wavelength)} was used."],
        )
    return wavelength, "request", []


def embed_scan(embedder: Embedder, scan: Scan, wavelength: float) -> np.ndarray:
    pattern = to_standard_grid(*scan.profile(wavelength), wavelength)
    if not pattern[1].any():
        raise InputError("The scan has nothing between d = 17.7 and 1.09 Å, which the model reads.")
    return embedder.patterns(pattern[None])[0]


def search_pattern(library: Searchable, scan: Scan, options: PatternOptions) -> PatternResult:
    generation = library.generation
    wavelength, origin, warnings = settle_wavelength(scan, options.wavelength)
    conditions = list(options.conditions(generation))
    if options.exclude:
        phases = generation["phase"][[generation.row_of(name) for name in options.exclude]]
        conditions.append(
            (f"not {', '.join(options.exclude)}", ~np.isin(generation["phase"], phases))
        )
    allowed, unmet = meet_all(generation, conditions)
    pinned = [generation.row_of(name) for name in options.pin]
    if len(set(generation["phase"][pinned])) < len(pinned):
        raise InputError("Two of the pinned entries are the same phase.")

    def result(
        wavelength: float, origin: str, warnings: list[str], **fields: object
    ) -> PatternResult:
        angles = scan.positions if scan.axis == "two_theta" else scan.profile(wavelength)[0]
        query = PatternQuery.model_validate(
            {
                "wavelength": wavelength,
                "wavelength_origin": origin,
                "two_theta_min": angles[0],
                "two_theta_max": angles[-1],
                "points": len(scan.positions),
                "geometry": options.geometry or scan.geometry or "flat",
                "filters": [words for words, _ in conditions],
            }
        )
        everything = [*scan.notes, *unmet, *warnings]
        return PatternResult.model_validate({"query": query, "warnings": everything} | fields)

    if not options.verifies("xrd"):
        query = embed_scan(library.embedder, scan, wavelength)
        nearest = generation.nearest_phases(options.target or "xrd", query, options.top_k, allowed)
        matches = [
            PatternMatch(**library.match_fields(*pair)) for pair in zip(*nearest, strict=True)
        ]
        return result(
            wavelength, origin, warnings, verdict="not verified", confidence=0, matches=matches
        )

    certainty = 1.0
    if origin == "assumed" and scan.axis == "two_theta":
        searched = generation.mask(pinned) if pinned else allowed
        attempt, certainty = _best_anode(library, scan, options, allowed, searched)
        if attempt and attempt.wavelength != wavelength:
            wavelength, origin = attempt.wavelength, "inferred"
            warnings = [
                f"No wavelength was given. {_name(wavelength)} fits the scan best, and was used."
            ]
    else:
        attempt = _attempt(library, scan, options, allowed, allowed, wavelength)
    if not attempt:
        warnings.append("The scan shows no peaks between d = 32 and 1 Å.")
        return result(wavelength, origin, warnings, verdict="no confident match", confidence=0)
    explanation = attempt.identification.explain(attempt.ranking, options.max_phases, pinned)
    fields, remarks = report(library, explanation, attempt.ranking, certainty, options)
    return result(wavelength, origin, warnings + remarks, **fields)


def _attempt(
    library: Searchable,
    scan: Scan,
    options: PatternOptions,
    allowed: np.ndarray,
    first_allowed: np.ndarray,
    wavelength: float,
) -> Attempt | None:
    prepared = prepare(scan, wavelength, options.geometry or scan.geometry or "flat")
    if not prepared:
        return None
    depth = max(FITTED_PHASES, options.top_k + 2)
    identification = Identification(prepared, library.shortlister, allowed, options.listed(), depth)
    return Attempt(wavelength, identification, identification.first_ranking(first_allowed))


def _best_anode(
    library: Searchable,
    scan: Scan,
    options: PatternOptions,
    allowed: np.ndarray,
    first_allowed: np.ndarray,
) -> tuple[Attempt | None, float]:
    """The most probable anode's attempt, and that probability.

    A simple pattern often fits some other phase under the wrong anode, so a good fit with copper
    alone proves little.
    """
    attempts, odds = [], []
    for symbol, prior in ANODE_PRIORS.items():
        if symbol not in ALWAYS_TRIED and any(a.ranking.presence > CONFIDENT for a in attempts):
            break
        attempt = _attempt(library, scan, options, allowed, first_allowed, ANODES[symbol].alpha1)
        if attempt and attempt.ranking:
            attempts.append(attempt)
            odds.append(attempt.ranking.best.utility + prior)
        elif symbol == "Cu" and not first_allowed.any():
            return attempt, 1.0
    if not attempts:
        return None, 1.0
    best = int(np.argmax(odds))
    # When no anode explains the scan, the one that fails least is no discovery.
    if attempts[best].ranking.presence < 0.3:
        best = 0
    return attempts[best], float(softmax(odds)[best])


def _name(wavelength: float) -> str:
    anode = anode_of(wavelength)
    return f"{anode.symbol} Kα ({wavelength:g} Å)" if anode else f"{wavelength:g} Å"
