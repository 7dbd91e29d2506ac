"""Commands that search the catalogue, with no server."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .output import Format, Output, Row, print_reply, print_rows, warn

if TYPE_CHECKING:
    from ..api import results

Elements = Annotated[str, typer.Option(help="Those that the sample may contain, as in Li,Fe,P,O.")]
Required = Annotated[str, typer.Option(help="Elements that must be present.")]
Excluded = Annotated[str, typer.Option(help="Elements that must not be present.")]
Source = Annotated[str | None, typer.Option(help="One source, such as amcsd, mp, cod or local.")]
Wavelength = Annotated[
    str | None, typer.Option(help="In Å, or an anode. The default is the file's.")
]


def identify(
    files: Annotated[list[Path], typer.Argument(help="Scans, or folders of them.")],
    wavelength: Wavelength = None,
    elements: Elements = "",
    require_elements: Required = "",
    exclude_elements: Excluded = "",
    source: Source = None,
    max_phases: int = 5,
    pin: Annotated[str, typer.Option(help="Ids of phases that are in the sample.")] = "",
    exclude: Annotated[str, typer.Option(help="Ids of phases that are not.")] = "",
    geometry: Annotated[str | None, typer.Option(help="flat, automatic_slit or capillary.")] = None,
    axis: Annotated[str | None, typer.Option(help="two_theta, q or d, for plain columns.")] = None,
    peaks: Annotated[
        bool | None, typer.Option(help="Whether plain columns are a peak list.")
    ] = None,
    scan: Annotated[int | None, typer.Option(help="Which scan of each file, from 1.")] = None,
    output: Output = Format.table,
    plots: Annotated[
        Path | None, typer.Option(help="A folder for one picture of each fit.")
    ] = None,
) -> None:
    """Identify the phases in scans. A file that cannot be read does not stop the others."""
    from ..api import InputError, Library
    from ..api.batch import identify_files

    library = Library()
    library.make_ready(progress=True)
    outcomes = identify_files(
        library,
        files,
        {"axis": axis, "peaks": peaks, "scan": scan},
        plots=plots,
        progress=True,
        wavelength=wavelength,
        elements=elements,
        require_elements=require_elements,
        exclude_elements=exclude_elements,
        source=source,
        max_phases=max_phases,
        pin=pin,
        exclude=exclude,
        geometry=geometry,
    )
    rows: list[Row] = []
    replies: list[dict[str, Any]] = []
    for path, outcome in outcomes.items():
        if isinstance(outcome, InputError):
            warn(f"{path}: {outcome}")
            replies.append({"file": str(path), "error": str(outcome)})
            rows.append(_phase_row(path, "unreadable", None))
            continue
        for message in outcome.warnings:
            warn(f"{path}: {message}")
        replies.append({"file": str(path)} | outcome.model_dump())
        rows += [_phase_row(path, outcome.verdict, phase) for phase in outcome.phases or [None]]
    print(json.dumps(replies, indent=2)) if output == Format.json else print_rows(rows, output)
    raise typer.Exit(any("error" in reply for reply in replies))


def _phase_row(path: Path, verdict: str, phase: "results.Phase | None") -> Row:
    fields = ("id", "formula", "name", "spacegroup_symbol", "weight_fraction", "confidence")
    look_alikes = " ".join(other.formula for other in phase.look_alikes) if phase else None
    values = {name: getattr(phase, name, None) for name in fields}
    return {"file": str(path), "verdict": verdict} | values | {"look_alikes": look_alikes}


def search(
    query: Annotated[list[str], typer.Argument(help="Words, or the path of a structure file.")],
    top_k: int = 10,
    offset: Annotated[int, typer.Option(help="How many text matches to skip.")] = 0,
    elements: Elements = "",
    require_elements: Required = "",
    exclude_elements: Excluded = "",
    source: Source = None,
    crystal_system: str | None = None,
    spacegroup: str | None = None,
    framework: Annotated[
        bool, typer.Option(help="The same arrangement, with any elements.")
    ] = False,
    block: Annotated[str | None, typer.Option(help="A CIF data block, by name or number.")] = None,
    mode: Annotated[str, typer.Option(help="verified or embedding.")] = "verified",
    target: Annotated[str | None, typer.Option(help="structure, xrd or text.")] = None,
    output: Output = Format.table,
) -> None:
    """Search by text, or by a CIF, mCIF, POSCAR or pymatgen JSON file."""
    from ..api import Library, StructureFile, read_file

    library, text = Library(), " ".join(query)
    library.make_ready(progress=True)
    options = {
        "top_k": top_k,
        "elements": elements,
        "require_elements": require_elements,
        "exclude_elements": exclude_elements,
        "source": source,
        "crystal_system": crystal_system,
        "spacegroup": spacegroup,
        "mode": mode,
        "target": target,
    }
    if os.path.isfile(text) or text.lower().endswith((".cif", ".mcif", ".json", ".vasp")):
        structure = StructureFile(read_file(Path(text)), block)
        result = library.search_structure(structure, framework=framework, **options)
        readings = [f"{result.query.formula}, {result.query.spacegroup_symbol}"]
    else:
        result = library.search_text(text, offset=offset, **options)
        readings = [f"{reading.words}: {reading.meaning}" for reading in result.query.readings]
    notes = [*(f"Read as {reading}" for reading in readings), *result.warnings]
    print_reply(result, [_match_row(match) for match in result.matches], notes, output)


def _match_row(match: "results.Match") -> Row:
    fields = ("id", "formula", "name", "spacegroup_symbol", "score", "identical", "same_framework")
    row: Row = {name: getattr(match, name) for name in fields if hasattr(match, name)}
    gap, hull = match.properties["band_gap"], match.properties["energy_above_hull"]
    return row | {"pbe_gap": gap.value, "gap_origin": gap.origin, "energy_above_hull": hull.value}


def classify(
    file: Annotated[Path, typer.Argument(help="A structure file, or a scan with --pattern.")],
    labels: Annotated[list[str], typer.Argument(help="Two or more, such as: metal insulator")],
    pattern: Annotated[bool, typer.Option(help="The file is a scan.")] = False,
    wavelength: Wavelength = None,
    output: Output = Format.table,
) -> None:
    """Give zero-shot probabilities for your own labels."""
    from ..api import PATTERN_SUFFIXES, Library

    suffix = file.suffix.lower()
    if pattern or (suffix in PATTERN_SUFFIXES and suffix != ".cif"):
        result = Library().classify_pattern(file, labels, wavelength)
    else:
        result = Library().classify_structure(file, labels)
    rows = [
        {"label": label, "predicted_probability": p} for label, p in result.probabilities.items()
    ]
    print_reply(result, rows, result.warnings, output)
