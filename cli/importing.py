"""The command that adds sources to the catalogue."""

from typing import Annotated

import typer

from .output import warn


def import_sources(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="amcsd, amcsd-full, mp, cod, the address of an OPTIMADE provider, "
            "a Parquet file, a CIF, or a folder of either."
        ),
    ],
    elements: Annotated[
        str, typer.Option(help="The only ones that may occur, as in Li,Fe,P,O.")
    ] = "",
    gnome: Annotated[
        bool, typer.Option("--gnome", help="mp: add GNoME, which is for non-commercial use only.")
    ] = False,
    mirror: Annotated[
        str | None, typer.Option(help="amcsd-full, mp, cod: download from this address.")
    ] = None,
    measured: Annotated[
        bool,
        typer.Option("--measured", help="OPTIMADE: entries are measured, unless they say not."),
    ] = False,
) -> None:
    """Add sources to the catalogue, and leave them searchable."""
    from ..api import Library

    library, failed = Library(), False
    for source in sources:
        report = library.import_source(
            source, progress=True, elements=elements, gnome=gnome, mirror=mirror, measured=measured
        )
        for name, note in report.warnings:
            warn(f"Check {name}: {note}")
        for name, reason in report.skipped:
            warn(f"Skipped {name}: {reason}")
        print(
            f"{source}: {report.added} added, {report.updated} updated, "
            f"{report.unchanged} unchanged, {len(report.skipped)} skipped"
        )
        failed |= not report.added + report.updated + report.unchanged
    raise typer.Exit(failed)
