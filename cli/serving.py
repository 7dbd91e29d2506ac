"""The command that runs the service."""

from typing import Annotated

import typer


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
