"""The command that runs the service."""

from typing import Annotated

import typer


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[
        str, typer.Option(help="0.0.0.0 opens the service to the network.")
    ] = "127.0.0.1",
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Processes, which share one index. MATCLIP_WORKERS, or 1."),
    ] = None,
) -> None:
    """Serve over HTTP, after building the starter catalogue if there is none."""
    from ..service.server import run_server

    run_server(host, port, workers)
