"""Commands that build and serve the catalogue."""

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


def index() -> None:
    """Embed the catalogue again, after a new checkpoint."""
    from ..api import Library

    library = Library()
    library.reindex(progress=True)
    print(f"Indexed {sum(library.source_counts().values())} materials")


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[
        str, typer.Option(help="0.0.0.0 opens the service to the network.")
    ] = "127.0.0.1",
) -> None:
    """Serve over HTTP, after building the starter catalogue if there is none."""
    import uvicorn

    from ..api import Library
    from ..service.app import create_app

    library = Library()
    library.make_ready(progress=True)  # here, a fault is one line and not a traceback
    # An access log would hold users' queries.
    uvicorn.run(create_app(library), host=host, port=port, access_log=False)
