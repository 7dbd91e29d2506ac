"""Sends mixed requests from many clients to a server of its own, for the data in MATCLIP_HOME.

    python benchmarks/load.py --clients 32 --seconds 120

It exits with 1 if a request fails, or an answer differs from the one that a lone client got.
"""

import random
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np
import typer
from matclip.api import Library
from server import running_server

TEXTS = (
    "lead-free halide perovskites",
    "cubic oxides",
    "nitrides with a band gap above 3 eV",
    "quartz",
    "copper sulfides",
    "carbonates of calcium",
    "dense silicates without iron",
    "TiO2",
)
SHARES = {"text": 40, "scan": 15, "scan file": 10, "structure": 15, "predict": 9, "material": 9}
SHARES |= {"batch": 2}
MEMORY_POINTS = 12


@dataclass(frozen=True)
class Question:
    method: str
    path: str
    options: dict[str, Any]

    def ask(self, client: httpx.Client) -> httpx.Response:
        return client.request(self.method, self.path, **self.options)


@dataclass(frozen=True)
class Outcome:
    kind: str
    seconds: float
    fault: str | None


def noisy_scan(materials: list[dict[str, Any]], seed: int) -> tuple[list[float], list[float]]:
    angles, peaks = np.arange(10, 80, 0.02), 0.03
    for material in materials:
        for line in material["pattern"]["reflections"]:
            peaks += line["intensity"] / 100 / (1 + ((angles - line["two_theta"]) / 0.08) ** 2) ** 2
    counts = np.random.default_rng(seed).poisson(5000 * peaks, len(angles))
    return angles.round(2).tolist(), counts.tolist()


def make_questions(client: httpx.Client) -> dict[str, list[Question]]:
    """The scans and structures are those of each text's first match."""
    questions = defaultdict(list)
    questions["text"] = [Question("GET", "/v1/search/text", {"params": {"q": q}}) for q in TEXTS]
    ids = [m["id"] for q in questions["text"] for m in q.ask(client).json()["matches"][:1]]
    questions["material"] = [Question("GET", f"/v1/materials/{name}", {}) for name in ids]
    materials = [question.ask(client).json() for question in questions["material"]]
    for n, material in enumerate(materials):
        angles, counts = noisy_scan(materials[n : n + 1 + n % 2], n)
        columns = "".join(f"{x} {y}\n" for x, y in zip(angles, counts, strict=True))
        scan, cif = [("file", ("scan.xy", columns))], [("file", ("a.cif", material["cif"]))]
        for kind, path, options in (
            ("scan", "search/xrd", {"json": {"two_theta": angles, "intensity": counts}}),
            ("scan file", "search/xrd/file", {"files": scan}),
            ("batch", "search/xrd/batch", {"files": scan * 3}),
            ("structure", "search/structure", {"files": cif}),
            ("predict", "predict", {"files": cif}),
        ):
            questions[kind].append(Question("POST", f"/v1/{path}", options))
    return questions | {"health": [Question("GET", "/health", {})]}


def timed(client: httpx.Client, kind: str, question: Question, expected: bytes) -> Outcome:
    start = time.perf_counter()
    try:
        reply = question.ask(client)
        differs = "mismatch" if reply.content != expected else None
        fault = differs if reply.is_success else f"status {reply.status_code}"
    except httpx.TransportError as error:
        fault = type(error).__name__
    return Outcome(kind, time.perf_counter() - start, fault)


def report(outcomes: list[Outcome], elapsed: float, memory: list[int]) -> Counter[str]:
    loaded = [outcome for outcome in outcomes if outcome.kind != "health"]
    print(f"{len(loaded)} requests in {elapsed:.0f} s: {len(loaded) / elapsed:.1f} a second")
    print(f"{'kind':15}{'count':>7}{'p50 ms':>9}{'p99 ms':>9}")
    groups = {kind: [o for o in outcomes if o.kind == kind] for kind in (*SHARES, "health")}
    for kind, group in (groups | {"all but health": loaded}).items():
        if group:
            p50, p99 = np.percentile([1000 * o.seconds for o in group], [50, 99])
            print(f"{kind:15}{len(group):7}{p50:9.0f}{p99:9.0f}")
    print("Memory in MiB, from start to end:", *memory)
    faults = Counter(f"{o.kind}: {o.fault}" for o in outcomes if o.fault)
    print("Failures and mismatches:", dict(faults) or "none")
    return faults


def main(clients: int = 32, seconds: float = 120, workers: int = 1) -> None:
    with running_server(Library().home, workers) as server, server.connect() as lone:
        cases = {
            kind: [(q, q.ask(lone).raise_for_status().content) for q in questions]
            for kind, questions in make_questions(lone).items()
        }
        memory, start = [server.memory_mib()], time.monotonic()

        def send(seed: int, shares: dict[str, int], pause: float = 0) -> list[Outcome]:
            chance, outcomes = random.Random(seed), []
            with server.connect() as client:
                while time.monotonic() < start + seconds:
                    (kind,) = chance.choices(list(shares), list(shares.values()))
                    outcomes.append(timed(client, kind, *chance.choice(cases[kind])))
                    time.sleep(pause)
            return outcomes

        with ThreadPoolExecutor(clients + 1) as pool:
            runs = [pool.submit(send, seed, SHARES) for seed in range(clients)]
            runs.append(pool.submit(send, 0, {"health": 1}, 0.2))
            for _ in range(MEMORY_POINTS):
                time.sleep(seconds / MEMORY_POINTS)
                memory.append(server.memory_mib())
        elapsed = time.monotonic() - start
    sys.exit(bool(report([o for run in runs for o in run.result()], elapsed, memory)))


if __name__ == "__main__":
    typer.run(main)
