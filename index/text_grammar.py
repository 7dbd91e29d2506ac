"""Puts a query's clauses together: negation, alternatives, and the names of single substances."""

from dataclasses import replace
from functools import reduce

import numpy as np

from ..materials.chemistry import ANION_CHARGES
from .text_clauses import NAMED_BOOST, Clause, ClauseMaker
from .text_salts import find_salts

# A clause, the role of a grammar word, or an oxidation state.
Item = Clause | str | int

LINKS = ("and", "or", "comma")
CHEMICAL = ("element", "group")
EXCLUSIVE = ("class", "symmetry", "formula", "name", "type")  # "oxides and nitrides" means either


def conjunction(clauses: list[Clause]) -> Clause:
    if len(clauses) == 1:
        return clauses[0]
    masks = [clause.mask for clause in clauses if clause.mask is not None]
    return Clause(
        "phrase",
        "; ".join(clause.meaning for clause in clauses),
        np.logical_and.reduce(masks) if masks else None,
        sum((clause.boost for clause in clauses), 0.0),
        next((clause.order for clause in clauses if clause.order), None),
        tuple(symbol for clause in clauses if not clause.negated for symbol in clause.elements),
        reduce(np.logical_and, [clause.known for clause in clauses], True),
        reduce(np.logical_or, [clause.predicted for clause in clauses], False),
    )


def combine(items: list[Item], make: ClauseMaker, nested: bool) -> list[Clause]:
    clauses = [clause for group in _lists(_with_charges(items)) for clause in _resolve(*group)]
    roles = {item for item in items if isinstance(item, str)}
    stated = [clause for clause in clauses if not clause.negated]
    kinds = [clause.kind for clause in stated]
    named = [symbol for c in stated if c.kind in ("element", "class") for symbol in c.elements]
    if "only" in roles and named:
        return [*clauses, replace(make.only(named), words="only")]
    if nested:
        return clauses
    several = bool(roles & {"several", "with"}) or any(clause.plural for clause in stated)
    if several or len([kind for kind in kinds if kind not in ("symmetry", "quantity")]) > 1:
        # "Spinel" alone is first of all the mineral, but "spinel oxides" are not.
        clauses = [replace(c, boost=0.0) if c.kind == "type" else c for c in clauses]
    if (
        several
        or "unread" in roles
        or {"group", "formula", "name"} & set(kinds)
        or "element" not in kinds
    ):
        return clauses
    if "class" in kinds and all(c.elements for c in stated if c.kind == "class"):
        return [*clauses, _compound(stated, named, make)]
    if (
        len(named) == 1
        and "class" not in kinds
        and (not {"type", "phrase"} & set(kinds) or _exists(stated, named, make))
    ):
        return [*clauses, replace(make.only(named), words=named[0])]
    return clauses


def _exists(stated: list[Clause], named: list[str], make: ClauseMaker) -> bool:
    """Whether the pure element meets the rest, as for "bcc iron" but not "iron perovskite"."""
    mask = conjunction([*stated, make.only(named)]).mask
    return mask is not None and bool(mask.any())


def _with_charges(items: list[Item]) -> list[Clause | str]:
    joined: list[Clause | str] = []
    for item in items:
        if not isinstance(item, int):
            joined.append(item)
        elif joined and isinstance(joined[-1], Clause):
            joined[-1] = replace(joined[-1], charge=item)
    return joined


def _lists(items: list[Clause | str]) -> list[tuple[list[Clause], set[str]]]:
    """Runs such as "no lead, cadmium or mercury", each with its linking and negating words."""
    lists: list[tuple[list[Clause], set[str]]] = []
    pending: list[str] = []
    for item in items:
        if isinstance(item, str):
            if item == "free" and lists:
                lists[-1][1].add("not")
                pending.append("with")
            else:
                pending.append(item)
            continue
        links = {role for role in pending if role in LINKS}
        fresh = (
            {"not", "with", "unread"} & set(pending)
            if "or" not in links
            else {"not"} & set(pending)
        )
        if lists and links and not fresh and _can_join(lists[-1], item, links):
            lists[-1][0].append(item)
            lists[-1][1].update(links)
        else:
            lists.append(([item], {"not"} & set(pending)))
        pending = []
    return lists


def _can_join(group: tuple[list[Clause], set[str]], clause: Clause, links: set[str]) -> bool:
    last = group[0][-1]
    alike = last.kind == clause.kind or (last.kind in CHEMICAL and clause.kind in CHEMICAL)
    return "or" in links or (alike and clause.kind in (*CHEMICAL, *EXCLUSIVE))


def _resolve(clauses: list[Clause], roles: set[str]) -> list[Clause]:
    if "not" in roles:
        return [clause.opposite() for clause in clauses]
    if len(clauses) > 1:
        together = conjunction(clauses).mask
        exclusive = clauses[0].kind in EXCLUSIVE and (
            clauses[0].kind != "symmetry" or together is None or not together.any()
        )
        if "or" in roles or exclusive:
            return [reduce(Clause.either, clauses)]
        return [replace(clause, plural=True) for clause in clauses]
    return clauses


def _compound(stated: list[Clause], named: list[str], make: ClauseMaker) -> Clause:
    """One substance by its chemical name, as in "iron(III) oxide" or "molybdenum disulfide"."""
    words = " ".join(clause.words for clause in stated if clause.kind in ("element", "class"))
    clause = replace(make.only(named, hydrogen=True), words=words)
    system = np.asarray(clause.mask)
    cations = [c for c in stated if c.kind == "element"]
    anion = next(c for c in stated if c.kind == "class")
    ratio = anion.count
    if anion.ion:  # aluminium hydroxide is first of all Al(OH)3, and not AlOOH
        salts = find_salts(make.generation, *anion.ion, system)
        clause = replace(clause, boost=clause.boost + 2 * NAMED_BOOST * salts.mask)
        if len(cations) == 1 and (charge := cations[0].charge):
            fits = np.abs(salts.metal_charges - charge) < 0.1
            meaning = f"{clause.meaning}, with {cations[0].elements[0]} at +{charge}"
            clause = replace(clause, meaning=meaning, mask=system & fits)
    elif len(cations) == 1 and len(anion.elements) == 1 and cations[0].charge:
        ratio = cations[0].charge / -ANION_CHARGES.get(anion.elements[0], -2)
    if ratio and len(cations) == 1 and len(anion.elements) == 1:
        ratios = make.share(*anion.elements) / np.maximum(make.share(*cations[0].elements), 1e-9)
        fits = np.abs(ratios / ratio - 1) < 0.01
        if anion.count:  # vanadium pentoxide is V2O5, and cobalt tetroxide Co3O4
            halved = (np.abs(2 * ratios / ratio - 1) < 0.01) | (
                np.abs(3 * ratios / ratio - 1) < 0.01
            )
            real = fits & system & make.generation["phase_observed"]
            fits = fits if real.any() else halved
        meaning = f"{clause.meaning}, in the ratio that the name gives"
        return replace(clause, meaning=meaning, mask=system & fits)
    waters = next((c.count for c in stated if c.elements == ("O", "H") and c.count), None)
    if waters:
        per_cation = make.share("H") / np.maximum(make.share(*cations[0].elements), 1e-9)
        return replace(
            clause, boost=clause.boost + NAMED_BOOST * (np.abs(per_cation - 2 * waters) < 0.1)
        )
    return clause
