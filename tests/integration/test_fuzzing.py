"""schemathesis reads the OpenAPI document and tries to make the gateway fail."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api import pictures

EXAMPLES = 15


@pytest.mark.parametrize("mode", GenerationMode, ids=["valid", "invalid"])
def test_no_request_gives_a_500(api, client, stack, mode):
    before = {each.name for each in client.collections()}
    real = {"collection": api.name, "id": "0.jpg", "group": "0", "watch": "w"}
    real["job"] = api.add(pictures(range(3)))["id"]

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(data=st.data())
    def fuzz(operation, data):
        try:
            case = data.draw(operation.as_strategy(generation_mode=mode))
        except ValueError as error:
            # schemathesis fails to check its own spoilt form if that has a file in it.
            assume("Unsupported type: 'Binary'" not in str(error))
            raise
        # Made-up names never get past "not found". Only what would spoil the rest keeps them.
        if case.method not in ("DELETE", "PUT") and data.draw(st.integers(0, 3)):
            case.path_parameters = {k: real.get(k, v) for k, v in case.path_parameters.items()}
        # A made-up model would be looked for on Hugging Face.
        if isinstance(case.body, dict) and isinstance(case.body.get("embedding_model"), str):
            case.body["embedding_model"] = "none"
        # And a made-up receiver would be sent events.
        if isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
            case.body["url"] = f"{stack.url}/healthz"
        case.call_and_validate(
            headers={"Authorization": f"Bearer {stack.key}"},
            checks=[not_a_server_error, response_schema_conformance],
        )

    document = schemathesis.openapi.from_url(f"{stack.url}/openapi.json")
    operations = [result.ok() for result in document.get_all_operations()]
    assert len(operations) > 30
    for operation in operations:
        if mode is GenerationMode.POSITIVE or operation.query or operation.body:
            fuzz(operation)
    for webhook in client.webhooks():
        client.delete_webhook(webhook.id)
    # Their schedules would keep the workers busy during the other tests.
    for name in {each.name for each in client.collections()} - before:
        client.delete_collection(name, wait=False)
