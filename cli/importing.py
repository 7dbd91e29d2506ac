"""The command that adds sources to the catalogue."""

from typing import Annotated

import typer

from .output import warn


def import_sources(
    sources: Annotated[
        list[str], typer.Argument(help="'amcsd', or a Parquet file, a CIF, or a folder of either.")
    ],
) -> None:
    """Add sources to the catalogue, and leave them searchable."""
    from ..api import Library

    library, failed = Library(), False
    for source in sources:
        report = library.import_source(source, progress=True)
        for name, reason in report.skipped:
            warn(f"Skipped {name}: {reason}")
        print(
            f"{source}: {report.added} added, {report.updated} updated, "
            f"{report.unchanged} unchanged, {len(report.skipped)} skipped"
        )
        failed |= not report.added + report.updated + report.unchanged
    raise typer.Exit(failed)
