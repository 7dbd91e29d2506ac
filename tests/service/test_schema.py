"""Schemathesis against the committed OpenAPI file. FUZZ_FACTOR=20 runs that much longer."""

import os
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import RUTILE, ZINCITE, columns, simulate
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

SCHEMA = schemathesis.openapi.from_path(Path(__file__).parents[2] / "docs/openapi.json")
OPERATIONS = {result.ok().label: result.ok() for result in SCHEMA.get_all_operations()}
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
X, Y = simulate([(RUTILE, 1)])


def with_real_input(case, random):
    """Random bytes never get past the readers, so the options would go untried."""
    # One bad option is enough for a refusal, so most are dropped.
    case.query = {
        name: value
        for name, value in (case.query or {}).items()
        if name in ("q", "label") or random.random() < 0.15
    }
    if "{id}" in case.path:
        case.path_parameters = {"id": "mp-1"}
    elif case.media_type == "multipart/form-data":
        content = (columns(X, Y) if "xrd" in case.path else ZINCITE.to(fmt="cif")).encode()
        case.body = {"file": [content] if "batch" in case.path else content}
    elif "xrd" in case.path:
        case.body = {"two_theta": X.tolist(), "intensity": Y.tolist()}


@pytest.mark.parametrize("label", OPERATIONS)
def test_no_request_gets_a_5xx_or_an_undeclared_reply(server, label):
    cases = st.one_of([OPERATIONS[label].as_strategy(mode) for mode in GenerationMode])

    @settings(
        max_examples=50 * int(os.environ.get("FUZZ_FACTOR", 1)),
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans(), st.randoms(use_true_random=True))
    def check(case, is_real, random):
        if is_real:
            with_real_input(case, random)
        case.call_and_validate(
            str(server.client.base_url),
            headers={"X-API-Key": server.client.headers["X-API-Key"]},
            checks=CHECKS,
            timeout=300,
        )

    check()
