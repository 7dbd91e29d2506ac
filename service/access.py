"""The API key."""

from secrets import compare_digest

from fastapi import HTTPException, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from .settings import Settings

BEARER = HTTPBearer(auto_error=False, description="The value of MATCLIP_API_KEY.")
HEADER = APIKeyHeader(
    name="X-API-Key", auto_error=False, description="The same key, where a proxy uses the other."
)
# These only put the schemes in the OpenAPI file: FastAPI runs them after it has read the body.
KEY_SCHEMES = [Security(BEARER), Security(HEADER)]
KEY_IS_OPTIONAL = {"security": [{}]}


async def check_key(request: Request, writes: bool) -> None:
    settings: Settings = request.app.state.settings
    if not (writes or settings.guard_reads):
        return
    if not settings.api_key:
        raise HTTPException(403, "Routes that write are off until MATCLIP_API_KEY is set.")
    bearer = await BEARER(request)
    offered = await HEADER(request) or (bearer.credentials if bearer else "")
    # Headers arrive decoded as Latin-1, so this gives back the bytes that were sent.
    if not compare_digest(offered.encode("latin-1"), settings.api_key.get_secret_value().encode()):
        raise HTTPException(401, "The API key is missing or wrong.", {"WWW-Authenticate": "Bearer"})
