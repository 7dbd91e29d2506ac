"""Reads powder patterns from the files that instruments and people write."""

import re
import tempfile
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any, TypeVar

import geddes
import numpy as np

from .column_scans import scans_in_table
from .elements import EV_ANGSTROM
from .errors import InputError, LimitError
from .number_table import HEADER_LENGTH, find_table, split_rows
from .radiation import ANODES, LONGEST, SHORTEST
from .scan import MAX_SCANS, Axis, Scan, check_scan_count
from .uploads import (
    MAX_UNPACKED_BYTES,
    check_fields,
    check_markup,
    check_size,
    text_of,
    zip_members,
)
from .workbooks import read_sheets

T = TypeVar("T")
COLUMN_SUFFIXES = (".xy", ".xye", ".csv", ".tsv", ".chi")
SUFFIXES = (
    *COLUMN_SUFFIXES, ".txt", ".dat", ".asc", ".xlsx", ".xrdml", ".raw", ".brml", ".uxd", ".ras",
    ".rasx", ".rd", ".udf", ".plv", ".gsas", ".gsa", ".fxye", ".xra", ".cif",
)  # fmt: skip
VALUE = r"[^\w\n]{0,30}?(\d{1,3}[.,]\d+)"
UNIT = r"(?:[ _]{0,30}[(\[]?(?:(nm)|å|a|ang\w{0,10})[)\]]?)?"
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
LETTER = re.compile(r"[a-df-zλ]")  # e may be an exponent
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
    first = scans[0]
    if len(scans) == 1:
        return first
    # Repeats of one range show in the first two, and then the others need not be read.
    if _form_one_scan([first, scans[1]]) and _form_one_scan(parts := list(scans)):
        joined = Scan.of(
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.intensity for part in parts]),
            first.axis,
        )
        note = f"The file's {len(scans)} ranges were joined. Set `scan` to use one alone."
        return replace(first, positions=joined.positions, intensity=joined.intensity, notes=(note,))
    note = f"The file holds {len(scans)} scans, and the first was used. Set `scan` to pick another."
    return replace(first, notes=(*first.notes, note))


def _form_one_scan(parts: list[Scan]) -> bool:
    ordered = sorted(parts, key=lambda part: part.positions[0])
    return all(_continues(a, b) for a, b in pairwise(ordered))


def _continues(a: Scan, b: Scan) -> bool:
    overlap = a.positions[-1] - b.positions[0]
    return a.wavelength == b.wavelength and overlap < 0.3 * min(
        np.ptp(a.positions), np.ptp(b.positions)
    )


def _all_scans(
    data: bytes, suffix: str, axis: Axis | None, peaks: bool | None
) -> "list[Scan] | _ScansOnDemand":
    if suffix in (".mdi", ".xls"):
        name = "MDI Jade" if suffix == ".mdi" else "Excel 97"
        raise InputError(f"{name} files are not read. Export two columns as .xy, .csv or .xlsx.")
    members = zip_members(data)
    if "xl/workbook.xml" in members:
        sheets = read_sheets(data)
    else:
        size = sum(members.values()) or len(data)
        if suffix not in COLUMN_SUFFIXES and (found := _instrument_scans(data, suffix, size)):
            return found
        text = text_of(data)
        if re.search(r"^\*BEGIN", text, re.M) and re.search(r"^\*STEP", text, re.M):
            check_fields(data)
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
        check_scan_count(len(scans))
    if not scans:
        raise errors[0]
    return scans


@dataclass(frozen=True)
class _ScansOnDemand:
    """The libraries parse the whole file again for each scan, so none is read unless needed."""

    total: int
    read: Callable[[int], Scan]
    file_size: int

    def __len__(self) -> int:
        return self.total

    def __getitem__(self, index: int) -> Scan:
        return self.read(index)

    def __iter__(self) -> Iterator[Scan]:
        if self.total * self.file_size > MAX_UNPACKED_BYTES:
            raise LimitError("The file's ranges are too many to join. Set `scan` to pick one.")
        return map(self.read, range(self.total))


def _instrument_scans(data: bytes, suffix: str, size: int) -> _ScansOnDemand | None:
    """None for plain columns, where the libraries take decimal commas for separators."""
    from rietx.io import readers

    check_markup(data)
    check_fields(data)

    def with_rietx(use: Callable[[Path], T]) -> T:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"upload{suffix}")
            path.write_bytes(data)
            try:
                return use(path)
            except Exception as error:  # a damaged file can fail anywhere inside a reader
                raise InputError(_explain_refusal(data, str(error).replace(folder, ""))) from error

    try:
        kind = with_rietx(readers.identify_format).name
        if kind in ("xy", "chi", "peaklist"):
            return None
        # rietx cuts some UXD files short, and finds no pattern in a pdCIF of net intensities.
        if kind in ("uxd", "pdcif"):
            return _geddes_scans(data, "upload.cif" if kind == "pdcif" else "upload.uxd")
        first = with_rietx(readers.read_pattern)
    except InputError:
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):
            return None
        raise
    total = int(first.metadata.get("scan_count", 1))
    check_scan_count(total)

    def read(index: int) -> Scan:
        pattern = with_rietx(partial(readers.read_pattern, scan=index)) if index else first
        if pattern.two_theta is None:
            raise InputError("The file holds time-of-flight data. Only X-ray scans are read.")
        stated = "\n".join(
            f"{key} = {pattern.metadata[key]}"
            for key in ("wavelength", "anode")
            if key in pattern.metadata
        )
        return replace(
            Scan.of(pattern.two_theta, pattern.intensity),
            wavelength=wavelength_in(text_of(data[:HEADER_LENGTH]) if kind == "gsas" else stated),
            geometry="automatic_slit" if AUTOMATIC_SLIT.search(data) else None,
        )

    return _ScansOnDemand(total, read, size)


def _explain_refusal(data: bytes, reason: str) -> str:
    if data.startswith((b"RAW ", b"RAW2")):
        return (
            "Bruker RAW versions 1 and 2 are not read. Convert the file to .xy or .uxd with "
            "DIFFRAC.FILE EXCHANGE or PowDLL."
        )
    return f"The file cannot be read as a pattern: {reason[:300]}"


def _geddes_scans(data: bytes, name: str) -> _ScansOnDemand:
    wavelength = wavelength_in(text_of(data))

    def pattern_at(index: int) -> Any:
        try:
            return geddes.read_bytes(data, name, index=index)  # type: ignore[attr-defined]
        except ValueError as error:
            raise InputError(_explain_refusal(data, str(error))) from error

    def is_missing(index: int) -> bool:
        try:
            pattern_at(index)
        except InputError:
            return True
        return False

    def read(index: int) -> Scan:
        pattern = pattern_at(index)
        return replace(Scan.of(pattern.x, pattern.y), wavelength=wavelength)

    # geddes does not say how many scans there are.
    total = 1 if is_missing(1) else bisect(range(MAX_SCANS + 1), False, key=is_missing)
    check_scan_count(total)
    return _ScansOnDemand(total, read, len(data))


def _rigaku_ascii(text: str) -> list[Scan]:
    scans = []
    groups = re.split(r"^\*BEGIN", text, flags=re.M)[1:]
    check_scan_count(len(groups))
    for group in groups:
        fields = dict(re.findall(r"^\*(\w+)[ \t]*=[ \t]*(\S+)", group, re.M))
        try:
            counts = np.array(re.sub(r"^\*.*|,", " ", group, flags=re.M).split(), float)
            start, step, stated = (float(fields[key]) for key in ("START", "STEP", "COUNT"))
        except (KeyError, ValueError) as error:
            raise InputError(f"The Rigaku ASCII file is damaged: {error!s:.100}") from error
        if len(counts) != stated:
            raise InputError(f"The file states {stated:g} points, but holds {len(counts)}.")
        scans.append(Scan.of(start + step * np.arange(len(counts)), counts))
    return scans


def _with_header(scans: list[Scan], header: str) -> list[Scan]:
    wavelength = wavelength_in(header)
    return [replace(scan, wavelength=wavelength) for scan in scans]


def wavelength_in(header: str) -> float | None:
    # A pdCIF may state it below its data. Other threads wait while a regular expression runs.
    worded = "\n".join(filter(LETTER.search, header.lower().split("\n")))
    text = OTHER_LINES.sub("", worded[: 10 * HEADER_LENGTH])
    for unit_before, number, unit_after in STATED_WAVELENGTH.findall(text):
        wavelength = float(number.replace(",", ".")) * (10 if unit_before or unit_after else 1)
        if SHORTEST <= wavelength <= LONGEST:
            return wavelength
    if (energy := STATED_ENERGY.search(text)) and (kev := float(energy[1].replace(",", "."))) > 4.2:
        return EV_ANGSTROM / 1000 / kev
    anode = STATED_ANODE.search(text)
    return ANODES[(anode[1] or anode[2]).capitalize()].alpha1 if anode else None
