"""Commands that maintain the catalogue."""

from pathlib import Path
from typing import Annotated

import typer


def remove(
    ids: Annotated[list[str] | None, typer.Argument(help="Entries, by id.")] = None,
    source: Annotated[str | None, typer.Option(help="Every entry of this source.")] = None,
) -> None:
    """Remove entries from the catalogue."""
    from ..api import Library

    if not ids and not source:
        raise typer.BadParameter("Give ids or --source.")
    count = Library().remove(*ids or (), source=source)
    print(f"Removed {count} materials")
    raise typer.Exit(not count)


def export(path: Annotated[Path, typer.Argument(help="A new .sqlite file.")]) -> None:
    """Write the whole catalogue to one file, which `import` reads."""
    from ..api import Library

    Library().export(path)
    print(f"Wrote {path}")


def index() -> None:
    """Embed the catalogue again, after a new checkpoint."""
    from ..api import Library

    library = Library()
    library.reindex(progress=True)
    print(f"Indexed {sum(library.source_counts().values())} materials")
