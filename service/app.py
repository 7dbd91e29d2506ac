"""Builds the FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio import CapacityLimiter
from fastapi import FastAPI

from ..api import Library, one_thread_per_task
from . import catalogue_routes, embedding_routes, prediction_routes, search_routes
from .errors import ERROR_REPLIES, handle_errors
from .page_routes import serve_page
from .settings import Settings


def create_app(library: Library | None = None, settings: Settings | None = None) -> FastAPI:
    """On start, the app builds the starter catalogue if there is none."""
    settings = settings or Settings()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        served = library or Library()
        served.make_ready(progress=True)
        served.warm_up()
        app.state.library, app.state.fit_slots = served, CapacityLimiter(settings.concurrent_fits)
        with one_thread_per_task():
            yield

    app = FastAPI(
        title="MatCLIP",
        summary="Find materials by powder X-ray pattern, crystal structure or text.",
        version=version("matclip"),
        lifespan=lifespan,
        responses=ERROR_REPLIES,
    )
    handle_errors(app)
    for routes in (search_routes, prediction_routes, embedding_routes, catalogue_routes):
        app.include_router(routes.router)
    serve_page(app)
    return app
