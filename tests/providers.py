"""Stand-ins for the databases, on loopback."""

import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from matclip.index.sources import network
from matclip.index.sources.opening import SourceOptions, open_source
from matclip.materials.errors import InputError


@dataclass
class Request:
    path: str
    query: dict
    headers: dict


@dataclass
class Reply:
    body: bytes | dict = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: int | None = None  # the connection drops after this many bytes
    stall: threading.Event | None = None  # but not before this is set


class Site:
    """`routes` maps a path to a file's bytes or a function. `meddle` may change any reply."""

    def __init__(self, url):
        self.url, self.routes, self.requests = url, {}, []
        self.meddle = lambda request, reply: reply

    def answer(self, request):
        self.requests.append(request)
        route = self.routes.get(request.path)
        if route is None:
            reply = Reply(status=404)
        else:
            reply = route(request) if callable(route) else file_reply(request, route)
        return self.meddle(request, reply)

    def asked(self, path):
        return [request for request in self.requests if request.path == path]


def file_reply(request, data):
    tag = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
    if request.headers.get("if-none-match") == tag["ETag"]:
        return Reply(status=304, headers=tag)
    if "range" not in request.headers or request.headers.get("if-range") != tag["ETag"]:
        return Reply(data, headers=tag)
    start = int(request.headers["range"].removeprefix("bytes=").rstrip("-"))
    if start >= len(data):
        return Reply(status=416)
    span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
    return Reply(data[start:], 206, tag | span)


@contextmanager
def serving(monkeypatch):
    """A site, with retries that hardly wait and none of the user's own settings."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, headers = urlsplit(self.path), {k.lower(): v for k, v in self.headers.items()}
            reply = site.answer(Request(url.path, dict(parse_qsl(url.query)), headers))
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in (reply.headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body[: reply.cut])
            if reply.stall:
                reply.stall.wait(60)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site = Site(f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(network, "FIRST_PAUSE", 0.001)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("MP_API_ENDPOINT", site.url)
        monkeypatch.delenv("MP_API_KEY", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        server.shutdown()


def load(source, downloads, **options):
    """Each id of a source with its deposit, or with the reason why it is skipped."""
    opened, loaded = open_source(source, SourceOptions(**options), downloads), {}
    for material_id, loader in opened.loaders:
        try:
            loaded[material_id] = loader()
        except InputError as error:
            loaded[material_id] = str(error)
    assert len(loaded) == opened.total
    return loaded


def stored(downloads):
    return [file for file in downloads.glob("*/**/*") if file.is_file()]


def optimade_entry(own_id, structure, **others):
    def species(site):
        shares = site.species.get_el_amt_dict()
        if sum(shares.values()) < 1:
            shares["vacancy"] = 1 - sum(shares.values())
        return {
            "name": site.species_string,
            "chemical_symbols": list(shares),
            "concentration": list(shares.values()),
        }

    elements = sorted(element.symbol for element in structure.composition)
    return {
        "id": own_id,
        "elements": elements,
        "nelements": len(elements),
        "dimension_types": [1, 1, 1],
        "nperiodic_dimensions": 3,
        "lattice_vectors": structure.lattice.matrix.tolist(),
        "cartesian_site_positions": structure.cart_coords.tolist(),
        "nsites": len(structure),
        "species": list({site.species_string: species(site) for site in structure}.values()),
        "species_at_sites": [site.species_string for site in structure],
        "structure_features": [] if structure.is_ordered else ["disorder"],
    } | others


def add_optimade(site, entries, base="", prefix="lab", fields=(), size=2):
    """A provider that ignores filters, and spells its next link as an object."""

    def structures(request):
        start = int(request.query.get("page_offset", 0))
        more = start + size < len(entries)
        link = {"href": f"{site.url}{request.path}?page_offset={start + size}"}
        data = [{"id": entry["id"], "attributes": entry} for entry in entries[start : start + size]]
        meta = {"more_data_available": more}
        return Reply({"data": data, "meta": meta, "links": {"next": link if more else None}})

    site.routes |= {
        f"{base}/v1/info": lambda _: Reply({"data": {}, "meta": {"provider": {"prefix": prefix}}}),
        f"{base}/v1/info/structures": lambda _: Reply(
            {"data": {"properties": {name: {} for name in fields}}}
        ),
        f"{base}/v1/structures": structures,
    }
