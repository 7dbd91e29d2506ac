"""Works out what the words of a query state. The words that it knows are in vocabulary.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ..materials.chemistry import (
    ANION_FAMILIES,
    ANIONS,
    ELEMENT_GROUPS,
    MIXED_ANIONS,
    NON_METALS,
    OXYANIONS,
)
from ..materials.composition import reduced_formula
from ..materials.crystal import CRYSTAL_SYSTEMS
from ..materials.formula_spelling import formula_readings
from ..materials.spacegroups import (
    groups_where,
    is_centrosymmetric,
    is_chiral,
    is_polar,
    spacegroup_of_symbol,
)
from .filters import in_system
from .generation import Generation
from .structure_types import type_names
from .text_clauses import MILD_BOOST, NAMED_BOOST, Clause, ClauseMaker, stem
from .text_grammar import Item, combine, conjunction
from .text_quantities import extract_quantities

VOCABULARY = Path(__file__).with_name("vocabulary.toml")
QUANTITY_MARK = "§"
LONGEST_PHRASE = 5
COUNT_PREFIXES = {"mono": 1, "mon": 1, "sesqui": 1.5, "di": 2, "tri": 3, "tetra": 4, "tetr": 4} | {
    "penta": 5, "pent": 5, "hexa": 6, "hepta": 7, "octa": 8, "deca": 10, "hemi": 0.5,
}  # fmt: skip
ROMAN = {
    numeral: n for n, numeral in enumerate(["i", "ii", "iii", "iv", "v", "vi", "vii", "viii"], 1)
}
ELEMENT_COUNTS = {"unary": 1, "binary": 2, "ternary": 3, "quaternary": 4, "quinary": 5}
# Symbols that open an English sentence more often than they name an element.
SENTENCE_OPENERS = ("I", "In", "As", "At", "Be", "He", "Am")


@dataclass(frozen=True)
class ReadQuery:
    clauses: list[Clause]
    unread: list[str]

    @property
    def gist(self) -> str:
        """The words that the embedding should see."""
        said = [c.words for c in self.clauses if not c.negated and c.kind != "quantity"]
        return " ".join([*said, *self.unread])


def _key(phrase: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in re.split(r"[\s-]+", phrase))


class TextReader:
    def __init__(self, generation: Generation) -> None:
        self.generation, self.make = generation, ClauseMaker(generation)
        self.vocabulary = tomllib.loads(VOCABULARY.read_text(encoding="utf-8"))
        grammar = self.vocabulary["grammar"]
        self.markers = {
            _key(p): role for role, phrases in grammar.items() for p in phrases.split("|")
        }

    @cached_property
    def phrases(self) -> dict[tuple[str, ...], Callable[[], Clause]]:
        """Later sources win: a mineral called Iron is the element, and spinel a structure type."""
        make, table = self.make, self.make.table
        makers: dict[str, Callable[[], Clause]] = {
            n: partial(make.mineral, n) for n in make.minerals
        }
        for spellings, meaning in self.vocabulary["names"].items():
            for name in spellings.split("|"):
                makers[name] = partial(self._named, name, meaning)
        for name in type_names() | make.types.keys():
            maker = partial(self._structure_type, name, makers.get(name))
            spellings = {name, name.removesuffix(" phase"), name.replace(" ", "")} - {"MAX"}
            makers |= dict.fromkeys(map(str.lower, spellings), maker)
        makers |= {
            stem(name): partial(make.element, table.symbols[z])
            for z, name in enumerate(table.names)
            if z
        }
        makers |= {name: partial(make.group, name) for name in ELEMENT_GROUPS}
        for name in (*ANIONS.values(), *ANION_FAMILIES, *OXYANIONS, *MIXED_ANIONS):
            makers[name] = partial(make.compound_class, name)
        for spellings, ion in self.vocabulary["ions"].items():
            for name in spellings.split("|"):
                makers[name] = partial(make.ion, name, *ion)
        for name in (*ANIONS.values(), "hydrate"):
            for prefix, count in COUNT_PREFIXES.items():
                makers[prefix + name] = lambda n=name, c=count: replace(
                    make.compound_class(n), count=c
                )
        for name in CRYSTAL_SYSTEMS:
            makers[name] = lambda n=name: Clause("symmetry", n, in_system(self.generation, n))
        for name, count in ELEMENT_COUNTS.items():
            counts = self.generation["element_count"]
            makers[name] = lambda c=count, n=counts: Clause("symmetry", f"{c} elements", n == c)
        makers |= self._flags()
        for spellings, meaning in self.vocabulary["synonyms"].items():
            makers |= dict.fromkeys(spellings.split("|"), partial(self._synonym, meaning))
        for spellings, use in self.vocabulary["uses"].items():
            makers |= dict.fromkeys(spellings.split("|"), partial(self._use, **use))
        return {_key(phrase): maker for phrase, maker in makers.items()}

    @cached_property
    def renown(self) -> np.ndarray:
        """Familiarity, with a lead for the vocabulary's substances and usual polymorphs."""
        renown, formulas = (
            np.zeros(len(self.generation), np.float32),
            self.generation.rows_by("formula"),
        )
        for use in self.vocabulary["uses"].values():
            for formula in use.get("like", "").split():
                renown[formulas.get(reduced_formula(formula), [])] = MILD_BOOST
        for formula, number in self.vocabulary["usual"].items():
            rows = formulas.get(reduced_formula(formula), np.empty(0, int))
            renown[rows] = MILD_BOOST * (
                0.5 + 1.5 * (self.generation["spacegroup"][rows] == number)
            )
        return renown + self.generation["familiarity"]

    def _flags(self) -> dict[str, Callable[[], Clause]]:
        generation, make = self.generation, self.make
        metals = [s for s in make.table.symbols[1:] if s not in NON_METALS | {"Si", "As"}]
        return {
            "experimentally observed": lambda: Clause(
                "phrase", "made or found", generation["phase_observed"]
            ),
            "magnetic": lambda: Clause(
                "phrase",
                "magnetic",
                generation["is_magnetic"],
                predicted=generation["is_magnetic_predicted"],
            ),
            "mineral": lambda: Clause("phrase", "a named mineral", generation["phase_name"] != ""),
            "any metal": lambda: Clause("group", "contains a metal", make.share(*metals) > 0),
            "any nonmetal": lambda: Clause(
                "group", "contains a non-metal", make.share(*NON_METALS) > 0
            ),
            "centrosymmetric": lambda: Clause(
                "symmetry", "centrosymmetric", make.among(groups_where(is_centrosymmetric))
            ),
            "polar": lambda: Clause(
                "symmetry", "polar point group", make.among(groups_where(is_polar))
            ),
            "chiral": lambda: Clause(
                "symmetry", "chiral point group", make.among(groups_where(is_chiral))
            ),
        }

    def read(self, text: str, nested: bool = False) -> ReadQuery:
        text = unicodedata.normalize("NFKC", text).replace(QUANTITY_MARK, " ")
        text = " ".join(re.sub(r"[‐‑‒–—−]", "-", text).split())
        text, quantities = extract_quantities(text, QUANTITY_MARK)
        words = self._words(text)
        items: list[Item] = []
        unread, place = [], 0
        while place < len(words):
            size, item = 1, None
            if words[place].startswith(QUANTITY_MARK):
                quantity = quantities[int(words[place][1:])]
                item = replace(self.make.quantity(quantity), words=quantity.words)
            else:
                size, item = self._next_item(words, place, nested)
            if item is None:
                unread.append(words[place])
            items.append(item or "unread")
            place += size
        return ReadQuery(combine(items, self.make, nested), unread)

    def _words(self, text: str) -> list[str]:
        text = re.sub(r"\s*([·•∙⋅*])\s*", r"\1", text)
        text = re.sub(rf"{QUANTITY_MARK}\d+", r" \g<0> ", text)  # which is no part of a hydrate
        text = re.sub(r"(?i)(?<=[a-z]) ?\((i{1,3}|iv|vi{0,3})\)", r" (\1) ", text)
        text = re.sub(
            r"(?i)\b(?:space ?group|sg)(?: (?:number|no\.?))? ?[#:=]? ?|#(?=\d)",
            " spacegroup ",
            text,
        )
        words = []
        for word in re.findall(r"[,;&]|[^\s,;&?!\"“”]+", text):
            word = word.strip(".:'‘’")
            if re.fullmatch(r"\([^()]*\)", word) and word[1:-1].lower() not in ROMAN:
                word = word[1:-1]
            elif word.count("(") != word.count(")"):
                word = word.strip("()")
            whole = (
                word.startswith(QUANTITY_MARK)
                or self._system(word)
                or (word.lower(),) in self.phrases
            )
            if whole or spacegroup_of_symbol(word):
                words.append(word)
            else:
                words += filter(None, re.split(r"-|(/)", word))
        return [word for word in words if word]

    def _system(self, word: str) -> list[str]:
        """The elements of a chemical system such as Li-Fe-O."""
        symbols = [part.capitalize() for part in word.split("-")]
        return (
            symbols if len(symbols) > 1 and set(symbols) <= self.make.table.numbers.keys() else []
        )

    def _next_item(self, words: list[str], place: int, nested: bool) -> tuple[int, Item | None]:
        word, numbers = words[place], self.make.table.numbers
        following = words[place + 1].lower() if place + 1 < len(words) else ""
        if word == "spacegroup":
            return self._spacegroup(words[place + 1 : place + 5])
        opens = place == 0 and word in SENTENCE_OPENERS and (stem(following),) in self.markers
        is_symbol = (
            word in numbers
            and word != "D"
            and not (opens and self.markers[stem(following),] == "filler")
        )
        for size in range(min(LONGEST_PHRASE, len(words) - place), 1 if is_symbol else 0, -1):
            span = words[place : place + size]
            key = tuple(map(stem, span))
            if key in self.phrases and not (size == 1 and self._is_spelled_formula(word)):
                plural = span[-1].lower().endswith("s") and key[-1][-1] != "s"
                clause = self.phrases[key]()
                return size, replace(clause, words=" ".join(span), plural=plural or clause.plural)
            if key in self.markers and not (size == 1 and self._is_spelled_formula(word)):
                return size, self.markers[key]
        if word.startswith("(") and word[1:-1].lower() in ROMAN:
            return 1, ROMAN[word[1:-1].lower()]
        clause = self._chemistry(word, nested) or self._misspelled(word)
        return 1, clause and replace(clause, words=word)

    def _is_spelled_formula(self, word: str) -> bool:
        """TiN is no tin, and InN no inn."""
        return (
            bool(re.search(r"[a-z][A-Z]", word))
            and word[0].isupper()
            and len(formula_readings(word)) == 1
        )

    def _spacegroup(self, words: list[str]) -> tuple[int, Item | None]:
        if words and re.fullmatch(r"[0-9]{1,3}", words[0]) and 1 <= int(words[0]) <= 230:
            return 2, replace(self.make.spacegroups(int(words[0])), words=f"space group {words[0]}")
        for size in range(len(words), 0, -1):
            if number := spacegroup_of_symbol("".join(words[:size])):
                said = " ".join(["space group", *words[:size]])
                return size + 1, replace(self.make.spacegroups(number), words=said)
        return 1, "filler"

    def _chemistry(self, word: str, nested: bool) -> Clause | None:
        make = self.make
        if symbols := self._system(word):
            return replace(make.only(symbols), plural=True)
        if word in make.table.numbers or (
            word.islower() and word.capitalize() in make.table.numbers
        ):
            return make.element(word.capitalize()) if word.upper() != "D" else None
        # BN and I2 are also symbols of unusual settings, but nobody means those.
        plain_symbol = word[1:] == word[1:].lower() and word not in ("I2", "F2")
        if (number := spacegroup_of_symbol(word)) and (plain_symbol or not formula_readings(word)):
            return make.spacegroups(number)
        readings = [make.formula(amounts) for amounts in formula_readings(word)[:12]]
        familiarity = self.generation["familiarity"]
        found = [clause for clause in readings if clause.mask is not None and clause.mask.any()]
        deliberate = nested or bool(re.search(r"\d|[a-z][A-Z]", word))
        if not deliberate:  # an ordinary word can spell a formula by chance
            found = [
                clause for clause in found if self.generation["phase_observed"][clause.mask].any()
            ]
        if found:
            return max(
                found,
                key=lambda c: (
                    familiarity[c.mask].max() + 2 * (c is readings[0] and not word.islower())
                ),
            )
        return readings[0] if readings and deliberate else None

    def _misspelled(self, word: str) -> Clause | None:
        if len(word) < 5 or not word.isalpha():
            return None
        typos = 1 if len(word) < 9 else 2
        nearest = process.extractOne(
            stem(word), self._single_words, scorer=OSA.distance, score_cutoff=typos
        )
        if not nearest or nearest[0][0] != word[0].lower():
            return None
        return replace(self.phrases[nearest[0],](), plural=word.endswith("s"))

    @cached_property
    def _single_words(self) -> list[str]:
        """A tie goes to the earlier: general words, then minerals by their number of entries."""
        minerals = self.make.minerals
        words = [key[0] for key in self.phrases if len(key) == 1 and len(key[0]) > 4]
        return sorted(words, key=lambda word: -len(minerals.get(word, range(20))))

    def _synonym(self, meaning: str) -> Clause:
        return conjunction(self.read(meaning, nested=True).clauses)

    def _named(self, name: str, meaning: str) -> Clause:
        """A substance by formula and space group, and any catalogue entry that carries its name."""
        clause = self._synonym(meaning)
        assert clause.mask is not None
        carries_name = self.generation.mask(self.make.minerals.get(name, []))
        boost = (MILD_BOOST + clause.boost) * clause.mask
        return replace(clause, kind="name", mask=clause.mask | carries_name, boost=boost)

    def _structure_type(self, name: str, namesake: Callable[[], Clause] | None) -> Clause:
        clause = self.make.structure_type(name)
        mineral = namesake().mask if namesake else None
        if mineral is None or clause.mask is None:
            return clause
        return replace(clause, mask=clause.mask | mineral, boost=NAMED_BOOST * mineral)

    def _use(self, needs: str = "", like: str = "", prefers: str = "") -> Clause:
        """What a use demands is enforced. Its well-known materials come first."""
        clause = self._synonym(needs) if needs else Clause("phrase", "")
        boost = np.zeros(len(self.generation), np.float32) + clause.boost
        formulas = self.generation.rows_by("formula")
        for rank, formula in enumerate(like.split()):
            rows = formulas.get(reduced_formula(formula), np.empty(0, int))
            if len(rows):
                # One polymorph of each is enough, with room for a filter to rule out the commonest.
                lead = self.renown[rows] - self.renown[rows].max()
                boost[rows] += np.where(lead > -0.5, 3 * NAMED_BOOST - 0.2 * rank, NAMED_BOOST / 2)
        meanings = [clause.meaning, like and f"first those like {', '.join(like.split()[:3])}"]
        for wish in self.read(prefers, nested=True).clauses:
            boost += MILD_BOOST * (wish.mask if wish.mask is not None else 0)
            meanings.append(f"rather {wish.meaning}")
        return replace(
            clause,
            kind="phrase",
            meaning="; ".join(filter(None, meanings)),
            boost=boost,
            plural=True,
        )
