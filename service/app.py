"""Builds the FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from ..api import Library, one_thread_per_task
from . import catalogue_routes, embedding_routes, prediction_routes, search_routes, status_routes
from .errors import ERROR_REPLIES, handle_errors
from .lanes import Lanes
from .metrics import Metrics
from .monitoring import Monitoring
from .page_routes import serve_page
from .settings import Settings, read_settings

ROUTES = (search_routes, prediction_routes, embedding_routes, catalogue_routes, status_routes)


def create_app(library: Library | None = None, settings: Settings | None = None) -> FastAPI:
    """On start, the app builds the starter catalogue if there is none."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        served = library or Library()
        served.make_ready(progress=True)
        app.state.library, app.state.lanes = served, Lanes(app.state.settings)
        with one_thread_per_task():
            served.warm_up()
            yield

    app = FastAPIOffline(
        title="MatCLIP",
        summary="Find materials by powder X-ray pattern, crystal structure or text.",
        version=version("matclip"),
        lifespan=lifespan,
        responses=ERROR_REPLIES,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.settings, app.state.metrics = settings or read_settings(), Metrics()
    app.add_middleware(Monitoring, app.state.metrics)
    handle_errors(app)
    for routes in ROUTES:
        app.include_router(routes.router)
    serve_page(app)
    return app
