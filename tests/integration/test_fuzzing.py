"""schemathesis reads the OpenAPI document and tries to make the gateway fail."""

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api import Api, pictures

REAL = {"collection": "fuzzed", "id": "0.jpg", "group": "0"}


@pytest.fixture(scope="module")
def document(stack):
    with Api(stack, REAL["collection"]) as api:
        REAL["job"] = api.add(pictures(range(3)))["id"]
    return schemathesis.openapi.from_url(f"{stack.url}/openapi.json")


schema = schemathesis.pytest.from_fixture("document")


@schema.parametrize()
@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_request_gives_a_500(case, stack):
    # Made-up names would never get past "not found". Only what would spoil the rest keeps them.
    if case.method != "DELETE" and case.method != "PUT":
        case.path_parameters = {k: REAL.get(k, v) for k, v in (case.path_parameters or {}).items()}
    if "wait" in (case.query or {}):
        case.query["wait"] = 0
    case.call_and_validate(
        headers={"Authorization": f"Bearer {stack.key}"},
        checks=[not_a_server_error, response_schema_conformance],
    )
