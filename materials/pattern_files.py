"""Reads powder patterns from the files that instruments and people write."""

import io
import re
import tempfile
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path, PurePath

import geddes
import numpy as np

from .column_scans import scans_in_table
from .elements import EV_ANGSTROM
from .errors import InputError, MatclipError
from .number_table import find_table, split_rows
from .radiation import ANODES, LONGEST, SHORTEST
from .scan import MAX_POINTS, Axis, Scan
from .uploads import check_size, text_of, zip_members

COLUMN_SUFFIXES = (".xy", ".xye", ".csv", ".tsv", ".chi")
SUFFIXES = (
    *COLUMN_SUFFIXES, ".txt", ".dat", ".asc", ".xlsx", ".xrdml", ".raw", ".brml", ".uxd", ".ras",
    ".rasx", ".rd", ".udf", ".plv", ".gsas", ".gsa", ".fxye", ".xra", ".cif",
)  # fmt: skip
MAX_RANGES = 500
HEADER_LENGTH = 100_000
VALUE = r"[^\w\n]{0,30}?(\d{1,3}[.,]\d+)"
UNIT = r"(?:[ _]*[(\[]?(?:(nm)|å|a|ang\w*)[)\]]?)?"
STATED_WAVELENGTH = re.compile(
    rf"(?:wave[ _]?length(?: used)?|lambda|λ|\bwl|_wl|k[ _-]?(?:alpha|α|a))"
    rf"(?:[ _]?1(?![.,]\d))?{UNIT}{VALUE}{UNIT}"
)
OTHER_LINES = re.compile(r"k[ _-]?(?:(?:alpha|α|a)[ _]?2(?![.,]\d)|beta|β)[^\d\n]{0,40}[\d.,]*")
STATED_ENERGY = re.compile(r"energy[^\d\n]{0,20}(\d{1,3}(?:[.,]\d+)?) ?kev")
_TUBES = "|".join(ANODES).lower()
STATED_ANODE = re.compile(
    rf"(?:anode|target|tube|radiation)(?:[ _](?:material|type))?[^\w\n]{{1,30}}({_TUBES})(?![a-z])"
    rf"|(?<![a-z])({_TUBES})[ _-]?k[ _-]?(?:α|\\a|alpha|a(?![a-z]))"
)
AUTOMATIC_SLIT = re.compile(rb'"automaticDivergenceSlitType"')


def read_pattern(
    data: bytes,
    filename: str = "",
    *,
    axis: Axis | None = None,
    peaks: bool | None = None,
    scan: int | None = None,
) -> Scan:
    """Ranges that continue each other are joined. Of separate scans, `scan` picks one, from 1."""
    check_size(data)
    suffix = PurePath(filename).suffix.lower()
    scans = _all_scans(data, suffix if suffix in (*SUFFIXES, ".mdi", ".xls") else "", axis, peaks)
    if scan is not None:
        if not 1 <= scan <= len(scans):
            raise InputError(f"There is no scan {scan}: the file holds {len(scans)}.")
        return scans[scan - 1]
    if len(scans) == 1:
        return scans[0]
    ordered = sorted(scans, key=lambda part: part.positions[0])
    if all(map(_continues, *zip(*pairwise(ordered), strict=True))):
        joined = Scan.of(
            np.concatenate([part.positions for part in ordered]),
            np.concatenate([part.intensity for part in ordered]),
            scans[0].axis,
        )
        note = f"The file's {len(scans)} ranges were joined. Set `scan` to use one alone."
        return replace(
            scans[0], positions=joined.positions, intensity=joined.intensity, notes=(note,)
        )
    note = f"The file holds {len(scans)} scans, and the first was used. Set `scan` to pick another."
    return replace(scans[0], notes=(*scans[0].notes, note))


def _continues(a: Scan, b: Scan) -> bool:
    overlap = a.positions[-1] - b.positions[0]
    return a.wavelength == b.wavelength and overlap < 0.3 * min(
        np.ptp(a.positions), np.ptp(b.positions)
    )


def _all_scans(data: bytes, suffix: str, axis: Axis | None, peaks: bool | None) -> list[Scan]:
    if suffix in (".mdi", ".xls"):
        name = "MDI Jade" if suffix == ".mdi" else "Excel 97"
        raise InputError(f"{name} files are not read. Export two columns as .xy, .csv or .xlsx.")
    if "xl/workbook.xml" in zip_members(data):
        sheets = _sheets(data)
    else:
        scans = None if suffix in COLUMN_SUFFIXES else _instrument_scans(data, suffix)
        if scans:
            return scans
        text = text_of(data)
        if re.search(r"^\*BEGIN", text, re.M) and re.search(r"^\*STEP", text, re.M):
            return _with_header(_rigaku_ascii(text), text)
        sheets = [split_rows(text)]
    scans, errors = [], []
    for rows in sheets:
        try:
            table = find_table(rows)
        except InputError as error:
            errors.append(error)
            continue
        scans += _with_header(scans_in_table(table, axis, peaks), table.header)
    if not scans:
        raise errors[0]
    return scans


def _sheets(data: bytes) -> list[list[list[str]]]:
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        return [
            [
                ["" if cell is None else str(cell).strip() for cell in row]
                for row, _ in zip(
                    sheet.iter_rows(values_only=True), range(MAX_POINTS + 100), strict=False
                )
            ]
            for sheet in book.worksheets
        ] or [[]]
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise
        raise InputError(f"The workbook cannot be read: {error}") from error


def _instrument_scans(data: bytes, suffix: str) -> list[Scan] | None:
    """None for plain columns, where the libraries take decimal commas for separators."""
    from rietx.io import readers

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"upload{suffix}")
        path.write_bytes(data)
        try:
            kind = readers.identify_format(path).name
            if kind in ("xy", "chi", "peaklist"):
                return None
            # rietx cuts some UXD files short, and finds no pattern in a pdCIF of net intensities.
            if kind in ("uxd", "pdcif"):
                return _with_header(_geddes_scans(data, kind), text_of(data))
            first = readers.read_pattern(path)
            total = int(first.metadata.get("scan_count", 1))
            if total > MAX_RANGES:
                raise InputError(f"The file holds {total} scans; the limit is {MAX_RANGES}.")
            patterns = [first, *(readers.read_pattern(path, scan=n) for n in range(1, total))]
        except MatclipError:
            raise
        except Exception as error:  # a damaged file can fail anywhere inside a reader
            if data.startswith((b"\xff\xfe", b"\xfe\xff")):
                return None
            raise InputError(_explain_refusal(data, str(error).replace(folder, ""))) from error
    scans = []
    for pattern in patterns:
        if pattern.two_theta is None:
            raise InputError("The file holds time-of-flight data. Only X-ray scans are read.")
        stated = "\n".join(
            f"{key} = {pattern.metadata[key]}"
            for key in ("wavelength", "anode")
            if key in pattern.metadata
        )
        header = text_of(data[:HEADER_LENGTH]) if kind == "gsas" else stated
        scan = Scan.of(pattern.two_theta, pattern.intensity)
        if AUTOMATIC_SLIT.search(data):
            scan = replace(scan, geometry="automatic_slit")
        scans += _with_header([scan], header)
    return scans


def _explain_refusal(data: bytes, reason: str) -> str:
    if data.startswith((b"RAW ", b"RAW2")):
        return (
            "Bruker RAW versions 1 and 2 are not read. Convert the file to .xy or .uxd with "
            "DIFFRAC.FILE EXCHANGE or PowDLL."
        )
    return f"The file cannot be read as a pattern: {reason[:300]}"


def _geddes_scans(data: bytes, kind: str) -> list[Scan]:
    scans = []
    for index in count():
        try:
            pattern = geddes.read_bytes(  # type: ignore[attr-defined]
                data, "upload.cif" if kind == "pdcif" else "upload.uxd", index=index
            )
        except ValueError:
            if not scans:
                raise
            break
        if index == MAX_RANGES:
            raise InputError(f"The file holds more than {MAX_RANGES} scans, which is the limit.")
        scans.append(Scan.of(pattern.x, pattern.y))
    return scans


def _rigaku_ascii(text: str) -> list[Scan]:
    scans = []
    for group in re.split(r"^\*BEGIN", text, flags=re.M)[1 : MAX_RANGES + 1]:
        fields = dict(re.findall(r"^\*(\w+)[ \t]*=[ \t]*(\S+)", group, re.M))
        try:
            counts = np.array(re.sub(r"^\*.*|,", " ", group, flags=re.M).split(), float)
            start, step, stated = (float(fields[key]) for key in ("START", "STEP", "COUNT"))
        except (KeyError, ValueError) as error:
            raise InputError(f"The Rigaku ASCII file is damaged: {error}") from error
        if len(counts) != stated:
            raise InputError(f"The file states {stated:g} points, but holds {len(counts)}.")
        scans.append(Scan.of(start + step * np.arange(len(counts)), counts))
    return scans


def _with_header(scans: list[Scan], header: str) -> list[Scan]:
    wavelength = wavelength_in(header)
    return [replace(scan, wavelength=wavelength) for scan in scans]


def wavelength_in(header: str) -> float | None:
    text = OTHER_LINES.sub("", header.lower())
    for unit_before, number, unit_after in STATED_WAVELENGTH.findall(text):
        wavelength = float(number.replace(",", ".")) * (10 if unit_before or unit_after else 1)
        if SHORTEST <= wavelength <= LONGEST:
            return wavelength
    if (energy := STATED_ENERGY.search(text)) and (kev := float(energy[1].replace(",", "."))) > 4.2:
        return EV_ANGSTROM / 1000 / kev
    anode = STATED_ANODE.search(text)
    return ANODES[(anode[1] or anode[2]).capitalize()].alpha1 if anode else None
