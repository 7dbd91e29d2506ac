"""A folder of labelled scans: `xrd.jsonl`, and the pattern files that it names.

Each line has `file`, `kind` (single, mixture, absent or amorphous), `wavelength`, `elements` and
`phases`. A phase has `accept`, the ids that count as it, and perhaps `weight_percent`.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from matclip.api import Scan, read_pattern


@dataclass(frozen=True)
class Case:
    path: Path
    kind: str
    group: str
    origin: str
    wavelength: float | str
    elements: list[str]
    accepted: list[set[str]]
    weights: list[float | None]

    def scan(self) -> Scan:
        return read_pattern(self.path.read_bytes(), self.path.name)


def read_cases(folder: Path) -> list[Case]:
    lines = (folder / "xrd.jsonl").read_text(encoding="utf-8").splitlines()
    return [
        Case(
            folder / row["file"],
            row["kind"],
            row["set"],
            row["origin"],
            row["wavelength"],
            row.get("elements", []),
            [set(phase["accept"]) for phase in row["phases"]],
            [phase.get("weight_percent") for phase in row["phases"]],
        )
        for row in map(json.loads, lines)
    ]
