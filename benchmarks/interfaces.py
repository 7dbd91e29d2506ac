"""Times each feature through Python, HTTP and the command line."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from matclip.api import Library, one_thread_per_task
from matclip.api.batch import identify_files
from server import COMMAND, running_server
from workloads import Workloads

QUERIES = [
    "tungsten bronzes with potassium",
    "stable ternary selenides with a gap between 1 and 2 eV and no cadmium",
    "goethite",
    "BaZrO3",
    "lightweight magnetic borides",
]
REPEATS = 5

Row = dict[str, Any]


@dataclass(frozen=True)
class Feature:
    """A request as each interface spells it. Its inputs are files or words, each with options."""

    name: str
    inputs: Sequence[tuple[Any, dict[str, Any]]]
    call: Callable[..., object]
    route: str
    command: str | None
    extra_arguments: list[str] = field(default_factory=list)


def features(library: Library, files: Workloads) -> Iterator[Feature]:
    def scans(kind: str, elements: bool = False, **options: Any) -> list:
        return [
            (
                case.path,
                {"wavelength": case.wavelength, "elements": ",".join(case.elements) * elements}
                | options,
            )
            for case in files.scans[kind]
        ]

    identify = (library.identify, "/v1/search/xrd/file", "identify")
    yield Feature("Scan, one phase", scans("one phase", max_phases=1), *identify)
    yield Feature("Scan, three phases", scans("mixture"), *identify)
    yield Feature("The same, elements given", scans("mixture", elements=True), *identify)
    yield Feature("Scan of 60,000 points", scans("synchrotron"), *identify)
    words = [(query, {}) for query in QUERIES]
    yield Feature("Text search", words, library.search_text, "/v1/search/text", "search")
    for name, *ways in [
        ("Structure search", library.search_structure, "/v1/search/structure", "search"),
        ("Properties", library.predict, "/v1/predict", "predict"),
        ("Explanation", library.explain, "/v1/explain", "explain"),
        ("Structure embedding", library.embed_structure, "/v1/embed/structure", None),
    ]:
        yield Feature(name, [(files.small_cif, {})] * REPEATS, *ways)
        yield Feature(f"{name}, 1,000 atoms", [(files.large_cif, {})] * REPEATS, *ways)
    for model, call in [
        ("conductor", library.predict_conductor),
        ("transition", library.predict_transition),
    ]:
        inputs, route = [(files.oxide_cif, {})] * REPEATS, f"/v1/predict/{model}"
        yield Feature(model.title(), inputs, call, route, "predict", ["--model", model])
    batch = [(sorted(files.batch[0].path.parent.glob("*.xy")), {"wavelength": "Cu"})]
    yield Feature(
        f"Batch of {len(batch[0][0])} scans",
        batch,
        lambda paths, **options: identify_files(library, paths, **options),
        "/v1/search/xrd/batch",
        "identify",
    )


def milliseconds(work: Callable[..., object], inputs: Sequence[tuple]) -> float:
    """The median, which leaves out the first use's loading if there are several inputs."""
    times = []
    for given in inputs:
        start = time.perf_counter()
        work(*given)
        times.append(1e3 * (time.perf_counter() - start))
    return float(np.median(times))


def through_http(client: httpx.Client, feature: Feature) -> float:
    def send(given: Any, options: dict[str, Any]) -> None:
        if isinstance(given, str):
            reply = client.get(feature.route, params={"q": given})
        else:
            paths = given if isinstance(given, list) else [given]
            uploads = [("file", (path.name, path.read_bytes())) for path in paths]
            reply = client.post(feature.route, params=options, files=uploads)
        reply.raise_for_status()

    return milliseconds(send, feature.inputs)


def run_command(home: Path, *arguments: object) -> None:
    environment = os.environ | {"MATCLIP_HOME": str(home)}
    subprocess.run(
        [COMMAND, *map(str, arguments)], env=environment, check=True, capture_output=True
    )


def through_command(home: Path, feature: Feature) -> float | None:
    """One run of a new process, so it includes the start."""

    def run(given: Any, options: dict[str, Any]) -> None:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        subjects = given if isinstance(given, list) else [given]
        run_command(home, feature.command, *subjects, *flags, *feature.extra_arguments)

    return milliseconds(run, feature.inputs[:1]) if feature.command else None


def interface_rows(library: Library, files: Workloads) -> Iterator[Row]:
    home = library.home
    library.warm_up()
    yield {
        "feature": "--help",
        "command ms": milliseconds(run_command, [(home, "--help")] * REPEATS),
    }
    start = time.perf_counter()
    with running_server(home) as server, server.connect() as client:
        every = list(features(library, files))
        through_http(client, Feature(**vars(every[0]) | {"inputs": every[0].inputs[:1]}))
        yield {
            "feature": "Start to the first answer",
            "HTTP ms": 1e3 * (time.perf_counter() - start),
        }
        for feature in every:
            with one_thread_per_task():
                python = milliseconds(
                    lambda x, options, f=feature: f.call(x, **options), feature.inputs
                )
            yield {
                "feature": feature.name,
                "Python ms": python,
                "HTTP ms": through_http(client, feature),
                "command ms": through_command(home, feature),
                "server MiB": server.memory_mib(),
            }
