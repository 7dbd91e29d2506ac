"""What happens before a route runs: the key, a place in a lane, the body, and then its turn."""

import traceback
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response, params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..api import MatclipError
from .access import KEY_IS_OPTIONAL, KEY_SCHEMES, check_key
from .bodies import LimitedRequest
from .lanes import Lane, LaneName

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
_LANES: dict[Callable[..., Any], LaneName] = {}


def guarded_router(prefix: str, tag: str) -> APIRouter:
    """Each of its routes must name a lane."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute, dependencies=KEY_SCHEMES)


def in_lane(name: LaneName) -> Callable[[Endpoint], Endpoint]:
    def assign(endpoint: Endpoint) -> Endpoint:
        _LANES[endpoint] = name
        return endpoint

    return assign


class GuardedRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.lane_name: LaneName = _LANES[endpoint]
        if self.lane_name != "write":
            options["openapi_extra"] = KEY_IS_OPTIONAL
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            await check_key(request, writes=self.lane_name == "write")
            lane: Lane = request.app.state.lanes[self.lane_name]
            with lane.place() as make_room:
                limited = LimitedRequest(request, make_room, is_batch=self.lane_name == "batch")
                try:
                    # The body comes before the turn, so that a slow upload keeps no core idle.
                    if self.body_field:
                        await limited.buffer(isinstance(self.body_field.field_info, params.Form))
                    async with lane.slots:
                        if await limited.is_disconnected():
                            raise ClientDisconnect
                        return await handle(limited)
                except (MatclipError, HTTPException, RequestValidationError) as error:
                    # Its frames hold the parsed input, in a cycle that is seldom collected.
                    traceback.clear_frames(error.__traceback__)
                    raise
                finally:
                    await limited.close()

        return guarded
