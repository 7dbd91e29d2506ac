"""The syntax of CIF: blocks, tags and numbers."""

import math
import re

import gemmi

from .errors import InputError, LimitError
from .uploads import MAX_STRUCTURE_FIELDS, check_field_count, check_fields

MAX_BLOCKS, LONGEST_TEXT = 10_000, 2000


class Block:
    """One data block. Tags are in lower case, with newer dictionaries' dots as underscores."""

    def __init__(self, block: gemmi.cif.Block) -> None:
        self.name = block.name
        self.columns: dict[str, list[str | None]] = {}
        for item in block:
            loop, pair = item.loop, item.pair if isinstance(item.pair, tuple | list) else ()
            tags, values = (loop.tags, loop.values) if loop else (pair[:1], pair[1:])
            for place, tag in enumerate(tags):
                column = [
                    None if gemmi.cif.is_null(value) else gemmi.cif.as_string(value).strip()
                    for value in values[place :: len(tags)]
                ]
                self.columns.setdefault(tag.lower().replace(".", "_"), column)

    def texts(self, *tags: str) -> list[str]:
        """The values of the first of these tags that has any."""
        columns = ([v[:LONGEST_TEXT] for v in self.columns.get(tag, []) if v] for tag in tags)
        return next(filter(None, columns), [])

    def text(self, *tags: str) -> str | None:
        return next((" ".join(value.split()) for value in self.texts(*tags)), None)

    def numbers(self, tag: str) -> list[float]:
        """NaN where a value is missing. Uncertainties in brackets are dropped."""
        return [_number(value, tag) for value in self.columns.get(tag, [])]


def _number(value: str | None, tag: str) -> float:
    if value is None:
        return math.nan
    plain = re.sub(r"\(\d*\)?$", "", value).replace(",", ".")
    fraction = re.fullmatch(r"(-?\d{1,3})/([1-9]\d{0,2})", plain)
    try:
        return int(fraction[1]) / int(fraction[2]) if fraction else float(plain)
    except ValueError:
        raise InputError(f"{tag} has the value {value[:20]!r}, which is not a number.") from None


def structure_blocks(text: str) -> list[Block]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    start = re.search(r"^[ \t]*data_", text, re.M | re.I)
    if not start:
        raise InputError("The file is not a CIF: it has no data_ block.")
    # A text field is one value, though it may hold all the reflections of a refinement.
    check_fields("\n".join(text.split("\n;")[::2]).encode(errors="replace"), MAX_STRUCTURE_FIELDS)
    check_field_count(text.count("\n"))
    # Outside quotes CIF allows ASCII alone, and databases have left stray bytes in site labels.
    lines = [
        line if line.isascii() or re.search("['\"]", line) else re.sub(r"[^\x00-\x7f]", "*", line)
        for line in text[start.start() :].replace("\x1a", "").splitlines()
    ]
    skipped = "\n" * len(text[: start.start()].splitlines())
    try:
        document = gemmi.cif.read_string(skipped + "\n".join(lines) + "\n", check_level=0)
    except (ValueError, RuntimeError) as error:
        reason = re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error))
        raise InputError(f"The file is not a valid CIF: {reason[:200]}") from error
    if len(document) > MAX_BLOCKS:
        raise LimitError(f"The CIF has more than {MAX_BLOCKS} blocks, which is the limit.")
    blocks = [block for block in map(Block, document) if "_atom_site_fract_x" in block.columns]
    if not blocks:
        raise InputError("The CIF has no atoms with fractional coordinates (_atom_site_fract_x).")
    return blocks
