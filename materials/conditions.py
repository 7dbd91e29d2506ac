"""What a paper's title and notes say about how a structure was measured."""

import re

AMBIENT_KELVIN = (268.0, 325.0)
AMBIENT_GPA = 0.05
GPA = {"gpa": 1.0, "mpa": 1e-3, "kpa": 1e-6, "kbar": 0.1, "kb": 0.1, "bar": 1e-4, "atm": 1e-4}
NUMBER = r"(-?\d*\.?\d+)(?:\(\d+\))?"
TEMPERATURE = re.compile(rf"\bT(?:emp\w*)? ?[=:] ?{NUMBER} ?(?:deg\w*\.? ?)?(K|C)?\b")
PRESSURE = re.compile(rf"\bP(?:ressure)? ?[=:] ?{NUMBER} ?({'|'.join(GPA)})", re.IGNORECASE)
# "Quenched from T = 900 C" tells how the sample was made, not how it was measured.
PREPARATION = re.compile(
    r"(quench|anneal|synthesi[sz]|equilibrat|grown|sinter|heated|prepared)[^\n]*", re.IGNORECASE
)
HYPOTHETICAL = re.compile(
    r"hypothetical|theoretical (structure|model)|-ideal\b|\bideal(ized)? (structure|model)"
    r"|structure (is )?(calculated|predicted)|ab initio (calc|simul)|first.principles",
    re.IGNORECASE,
)


def within_ambient(kelvin: float | None, gpa: float | None) -> bool:
    """A condition that is not stated counts as ambient."""
    low, high = AMBIENT_KELVIN
    return (kelvin is None or low <= kelvin <= high) and (gpa is None or gpa <= AMBIENT_GPA)


def is_ambient(notes: str) -> bool:
    measurement = PREPARATION.sub("", notes)
    kelvin = gpa = None
    if temperatures := TEMPERATURE.findall(measurement):
        value, unit = float(temperatures[-1][0]), temperatures[-1][1]
        kelvin = value + 273.15 if unit == "C" or (not unit and value < 60) else value
    if pressures := PRESSURE.findall(measurement):
        gpa = float(pressures[-1][0]) * GPA[pressures[-1][1].lower()]
    return within_ambient(kelvin, gpa)


def is_hypothetical(notes: str) -> bool:
    return bool(HYPOTHETICAL.search(notes))
