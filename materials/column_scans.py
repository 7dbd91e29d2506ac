"""Reads scans out of a table of numbers: which column is what, and where each range starts."""

import re
from dataclasses import replace

import numpy as np

from .errors import InputError
from .number_table import NumberTable
from .scan import MIN_POINTS, Axis, Scan, check_scan_count

AXIS_NAMES: dict[Axis, re.Pattern[str]] = {
    "two_theta": re.compile(r"2[\s_*-]*(th|θ|t\b)|two[\s_-]*th|tth|angle|^pos|^deg"),
    "q": re.compile(r"^q(\b|_)"),
    "d": re.compile(r"^d(\b|_|spac)"),
}
INTENSITY_NAME = re.compile(r"inten|count|cts|cps|obs|height|psd|^i\b|^y\b|^int\b")
OTHER_NAME = re.compile(r"err|esd|sig|std|uncert|calc|back|bkg|diff|weight|time|fwhm|^[hkle]$")
NANOMETRES = re.compile(r"(?<![a-z])nm")
MAX_LISTED_PEAKS = 600


def scans_in_table(table: NumberTable, axis: Axis | None, peaks: bool | None) -> list[Scan]:
    """One scan for each range and each intensity column. `axis` and `peaks` override the file."""
    values, names = table.values, table.names
    x_column, named_axis = _position_column(table, axis)
    axis = axis or named_axis or _axis_in_header(table.header)
    x = values[:, x_column]
    if axis != "two_theta" and NANOMETRES.search(names[x_column] or table.header.lower()[-200:]):
        x = x / 10 if axis == "q" else x * 10
    if re.match(r"(theta|θ)\b", names[x_column]):
        raise InputError("The positions are headed θ, not 2θ. Double them, or correct the heading.")
    y_columns = _intensity_columns(table, x_column)
    if peaks or (peaks is None and _looks_like_peak_list(x)):
        scan = Scan.of(x, values[:, y_columns[0]], axis, is_peak_list=True)
        return [scan if peaks else replace(scan, notes=("The file was read as a list of peaks.",))]
    ranges = _ranges(x, table.line_numbers)
    check_scan_count(len(ranges) * len(y_columns))
    return [Scan.of(x[rows], values[rows, column], axis) for column in y_columns for rows in ranges]


def _axis_in_header(header: str) -> Axis:
    """Fit2D and pyFAI name the axis on a line of its own."""
    named = re.search(
        r"^[^\w\n]*([qd])(?:[\s_-]*spacing)?[\s_]*[(\[]?(?:1/|inverse )?(?:å|a\b|ang|nm)",
        header.lower(),
        re.M,
    )
    return "two_theta" if not named else "q" if named[1] == "q" else "d"


def _position_column(table: NumberTable, wanted: Axis | None) -> tuple[int, Axis | None]:
    for axis in sorted(AXIS_NAMES, key=lambda axis: axis != wanted):
        for column, name in enumerate(table.names):
            if AXIS_NAMES[axis].search(name) and not OTHER_NAME.search(name):
                return column, axis
    steps = np.diff(table.values, axis=0)
    if len(steps) < 2:
        return 0, None
    if len(steps) >= MIN_POINTS and 0.6 < (steps[:, 0] == 0).mean() < 0.998:
        raise InputError(
            "Most positions repeat. If commas both separate the columns and mark decimals, "
            "save the file with tabs or semicolons."
        )
    counts_rows = table.values.shape[1] > 2 and (np.abs(steps[:, 0]) == 1).all()
    smooth = np.abs(np.sign(steps).mean(axis=0)) > 0.9
    if counts_rows and (smooth[1] or table.values[0, 0] in (0, 1)):
        return 1, None
    if not smooth[0] and smooth[1] and not _looks_like_peak_list(table.values[:, 1]):
        return 1, None
    return 0, None


def _intensity_columns(table: NumberTable, x_column: int) -> list[int]:
    values, names = table.values, table.names
    others = [c for c in range(len(names)) if c != x_column and not OTHER_NAME.search(names[c])]
    others = [c for c in others if not any(name.search(names[c]) for name in AXIS_NAMES.values())]
    if named := [column for column in others if INTENSITY_NAME.search(names[column])]:
        return named
    if len(values) >= MIN_POINTS and len(others) > 1:
        steady = np.abs(np.sign(np.diff(values, axis=0)).mean(axis=0)) > 0.98
        others = [c for c in others if not steady[c] and np.ptp(values[:, c])] or others
    others = [column for column in others if column > x_column] or others
    if not others:
        raise InputError(f"None of the columns ({', '.join(names)[:100]}) holds intensities.")
    if len(names) == 3 and not any(names):
        return others[:1]  # the third column of an xye file is the uncertainty
    return others


def _looks_like_peak_list(x: np.ndarray) -> bool:
    """A scan's steps change slowly, if at all."""
    steps = np.diff(np.unique(x))
    if not 2 <= len(steps) < MAX_LISTED_PEAKS:
        return False
    return bool(np.median(np.abs(np.diff(np.log(steps)))) > 0.25)


def _ranges(x: np.ndarray, line_numbers: list[int]) -> list[np.ndarray]:
    steps = np.diff(x)
    direction = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    restarts = np.flatnonzero(steps * direction < 0) + 1
    distinct = len(np.unique(x))
    if not len(restarts) or np.diff(np.r_[0, restarts, len(x)]).min() >= MIN_POINTS:
        return np.split(np.arange(len(x)), restarts)
    spacings = np.diff(np.unique(x))
    if distinct > 0.95 * len(x) and spacings.max() < 20 * np.median(spacings):
        return [np.arange(len(x))]  # one scan, with its rows out of order
    row = restarts[0]
    raise InputError(
        f"The positions turn back at line {line_numbers[row]}, from {x[row - 1]:g} to {x[row]:g}."
    )
