"""MatCLIP from Python."""

from ..analysis import results as predictions
from ..index import results
from ..index.entry import LOCAL_SOURCE, PROPERTY_UNITS
from ..index.importer import ImportReport
from ..index.options import (
    MAX_PHASES,
    MAX_TOP_K,
    Mode,
    PatternOptions,
    StructureOptions,
    TextOptions,
)
from ..index.vectors import Modality
from ..materials.errors import (
    InputError,
    LimitError,
    MatclipError,
    NotFoundError,
    NotReadyError,
    StorageError,
)
from ..materials.pattern_files import SUFFIXES as PATTERN_SUFFIXES
from ..materials.pattern_files import read_pattern
from ..materials.scan import Axis, Geometry, Scan
from ..materials.uploads import MAX_FILE_BYTES, parse_json, read_file
from .inputs import StructureFile
from .library import Library
from .threads import one_thread_per_task

__all__ = [
    "LOCAL_SOURCE",
    "MAX_FILE_BYTES",
    "MAX_PHASES",
    "MAX_TOP_K",
    "PATTERN_SUFFIXES",
    "PROPERTY_UNITS",
    "Axis",
    "Geometry",
    "ImportReport",
    "InputError",
    "Library",
    "LimitError",
    "MatclipError",
    "Modality",
    "Mode",
    "NotFoundError",
    "NotReadyError",
    "PatternOptions",
    "Scan",
    "StorageError",
    "StructureFile",
    "StructureOptions",
    "TextOptions",
    "one_thread_per_task",
    "parse_json",
    "predictions",
    "read_file",
    "read_pattern",
    "results",
]
