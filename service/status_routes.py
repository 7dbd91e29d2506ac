"""The state of the service. These routes wait in no lane."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse

from .access import KEY_IS_OPTIONAL, KEY_SCHEMES, check_key
from .dependencies import TheLibrary
from .schemas import Health

router = APIRouter(tags=["status"])


@router.get("/health")
def health(library: TheLibrary) -> Health:
    """Answers 200 once searches work. It never needs the key."""
    counts = library.source_counts()
    return Health(
        materials=sum(counts.values()), sources=counts, checkpoint=library.embedder.fingerprint
    )


@router.get(
    "/metrics",
    response_class=PlainTextResponse,
    dependencies=KEY_SCHEMES,
    openapi_extra=KEY_IS_OPTIONAL,
)
async def metrics(request: Request) -> Response:
    """For Prometheus, summed over the workers."""
    await check_key(request, writes=False)
    report = await run_in_threadpool(request.app.state.metrics.report)
    return Response(report, media_type=CONTENT_TYPE_LATEST)
