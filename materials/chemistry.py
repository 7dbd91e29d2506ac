"""Classes of compounds and groups of elements, by their everyday names."""

from collections.abc import Mapping

# The name of a compound whose most electronegative element this is.
ANIONS = {
    "O": "oxide", "S": "sulfide", "Se": "selenide", "Te": "telluride", "N": "nitride",
    "P": "phosphide", "As": "arsenide", "Sb": "antimonide", "Bi": "bismuthide", "C": "carbide",
    "Si": "silicide", "Ge": "germanide", "B": "boride", "H": "hydride", "F": "fluoride",
    "Cl": "chloride", "Br": "bromide", "I": "iodide",
}  # fmt: skip
ANION_FAMILIES = {
    "halide": ("F", "Cl", "Br", "I"),
    "chalcogenide": ("S", "Se", "Te"),
    "pnictide": ("N", "P", "As", "Sb", "Bi"),
}
# The centre of each oxyanion, and the least oxygen per centre that the name allows.
OXYANIONS = {
    "silicate": ("Si", 2.05), "phosphate": ("P", 2.9), "sulfate": ("S", 3.5),
    "carbonate": ("C", 2.9), "nitrate": ("N", 2.9), "borate": ("B", 1.55),
    "arsenate": ("As", 3.0), "vanadate": ("V", 2.6), "molybdate": ("Mo", 3.1),
    "tungstate": ("W", 3.1), "chromate": ("Cr", 3.3), "germanate": ("Ge", 2.1),
    "titanate": ("Ti", 2.1), "niobate": ("Nb", 2.6), "tantalate": ("Ta", 2.6),
    "zirconate": ("Zr", 2.1), "aluminate": ("Al", 1.55), "selenate": ("Se", 3.5),
    "tellurate": ("Te", 3.5), "iodate": ("I", 2.9), "stannate": ("Sn", 2.1),
    "cuprate": ("Cu", 1.2), "manganite": ("Mn", 1.9), "ferrite": ("Fe", 1.55),
    "cobaltate": ("Co", 1.9), "nickelate": ("Ni", 1.9), "ruthenate": ("Ru", 2.1),
    "iridate": ("Ir", 2.1), "gallate": ("Ga", 1.55), "hafnate": ("Hf", 2.1),
    "manganate": ("Mn", 1.9), "antimonate": ("Sb", 2.6), "bismuthate": ("Bi", 2.1),
    "uranate": ("U", 3.1), "cerate": ("Ce", 2.1), "plumbate": ("Pb", 2.1), "scandate": ("Sc", 1.55),
}  # fmt: skip
MIXED_ANIONS = {
    "hydroxide": ("O", ("H",)), "oxyhydroxide": ("O", ("H",)), "hydrate": ("O", ("H",)),
    "oxynitride": ("O", ("N",)), "oxysulfide": ("O", ("S",)), "oxyselenide": ("O", ("Se",)),
    "oxyfluoride": ("O", ("F",)), "oxychloride": ("O", ("Cl",)), "oxybromide": ("O", ("Br",)),
    "oxyiodide": ("O", ("I",)), "oxyhalide": ("O", ANION_FAMILIES["halide"]),
    "oxychalcogenide": ("O", ANION_FAMILIES["chalcogenide"]), "oxycarbide": ("O", ("C",)),
    "oxypnictide": ("O", ANION_FAMILIES["pnictide"]), "carbonitride": ("C", ("N",)),
    "borohydride": ("B", ("H",)), "borocarbide": ("B", ("C",)),
    "thiophosphate": ("P", ("S",)), "amide": ("N", ("H",)), "ammonium": ("N", ("H",)),
}  # fmt: skip
ANION_CHARGES = {
    "O": -2, "S": -2, "Se": -2, "Te": -2, "N": -3, "P": -3, "As": -3, "C": -4, "H": -1,
    "F": -1, "Cl": -1, "Br": -1, "I": -1,
}  # fmt: skip
LANTHANIDES = "La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu"
ELEMENT_GROUPS = {
    name: tuple(symbols.split())
    for name, symbols in {
        "alkali": "Li Na K Rb Cs Fr",
        "alkaline earth": "Be Mg Ca Sr Ba Ra",
        "rare earth": f"Sc Y {LANTHANIDES}",
        "lanthanide": LANTHANIDES,
        "actinide": "Ac Th Pa U Np Pu Am Cm Bk Cf",
        "transition metal": "Sc Ti V Cr Mn Fe Co Ni Cu Zn Y Zr Nb Mo Tc Ru Rh Pd Ag Cd "
        "Hf Ta W Re Os Ir Pt Au Hg",
        "noble metal": "Ru Rh Pd Ag Os Ir Pt Au",
    }.items()
}
NON_METALS = frozenset(("H He B C N O F Ne P S Cl Ar Se Br Kr Te I Xe Rn").split())


def compound_classes(amounts: Mapping[str, float], anion: str) -> list[str]:
    """Names such as "phosphate" and "oxide", the most specific first."""
    if len(amounts) == 1:
        return ["element"]
    names = []
    if anion == "O" and len(amounts) > 2:
        names += [
            name
            for name, (centre, ratio) in OXYANIONS.items()
            if amounts["O"] >= ratio * amounts.get(centre, 0) > 0
        ][:1]
    if anion in ANIONS:
        names.append(ANIONS[anion])
    names += [family for family, members in ANION_FAMILIES.items() if anion in members]
    return (names or ["compound"]) if NON_METALS & amounts.keys() else [*names, "intermetallic"]
