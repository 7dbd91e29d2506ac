"""The web page and its files."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

PAGE = Path(__file__).with_name("page")
EXAMPLES = Path(__file__).parents[1] / "examples"
# The browser then refuses anything from another host, and any script that slips into the page.
POLICY = "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; frame-ancestors 'self'"


def serve_page(app: FastAPI) -> None:
    app.mount("/page", StaticFiles(directory=PAGE))
    app.mount("/examples", StaticFiles(directory=EXAMPLES))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": POLICY})
