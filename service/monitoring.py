"""Logs and counts each request, by the template of its route and never by its address."""

import logging
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import CLIENT_LEFT, UNFORESEEN, error_reply
from .metrics import Metrics

POLLED = ("/health", "/metrics")
log = logging.getLogger(__name__)


class Monitoring:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        status, start = None, time.perf_counter()

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self.metrics.in_flight.track_inprogress():
                await self.app(scope, receive, noting_status)
        except Exception:
            log.exception("failure")
            if status is None:
                await error_reply(UNFORESEEN, 500)(scope, receive, noting_status)
        finally:
            self._record(scope, status or CLIENT_LEFT, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self.metrics.requests.labels(method, route, status).inc()
        self.metrics.seconds.labels(method, route).observe(seconds)
        if route not in POLLED or status != 200:
            fields = {"method": method, "route": route, "status": status}
            log.info("request", extra=fields | {"seconds": round(seconds, 4)})
