"""Liveness, readiness and metrics. They need no key, so they name no collection."""

from collections.abc import Callable
from functools import partial

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lookalike.api.errors import LookalikeError
from lookalike.api.names import POOLS, Pool
from lookalike.schemas import Error, Readiness
from lookalike.storage.recovery import check_bucket, check_installation
from lookalike_gateway.context import store
from lookalike_gateway.failures import RETRY_SECONDS
from lookalike_gateway.metrics import Metrics
from lookalike_gateway.routing import Routes

routes = Routes("operations")


@routes("GET /healthz", None, Readiness)
def health() -> Readiness:
    """The gateway itself is alive."""
    return Readiness(ready=True, checks={"gateway": "ok"})


@routes("GET /readyz", None, Readiness)
def readiness() -> Response:
    """200 when every part works; otherwise 503, naming those that do not."""
    checks: dict[str, Callable[[], object]] = {
        "redis": lambda: store().redis("PING"),
        "broker": lambda: store().broker.queue_length("search"),
        "object_store": lambda: check_bucket(store()),
        "data": lambda: check_installation(store()),
        **{pool: partial(_require_worker, pool) for pool in POOLS},
    }
    faults: dict[str, LookalikeError] = {}
    for name, check in checks.items():
        try:
            check()
        except LookalikeError as error:
            faults[name] = error
    answer = Readiness(
        ready=not faults, checks={name: str(faults.get(name, "ok")) for name in checks}
    )
    if not faults:
        return Response(answer.model_dump_json(), mimetype="application/json")
    causes = dict.fromkeys(error.message for error in faults.values())
    answer.error = Error(code=next(iter(faults.values())).code, message=" ".join(causes))
    headers = {"Retry-After": str(RETRY_SECONDS)}
    return Response(answer.model_dump_json(), 503, headers, mimetype="application/json")


@routes("GET /metrics", None, "text/plain")
def metrics() -> Response:
    """Prometheus metrics for the whole service."""
    return Response(generate_latest(Metrics(store())), content_type=CONTENT_TYPE_LATEST)


def _require_worker(pool: Pool) -> None:
    if not store().broker.workers(pool):
        raise LookalikeError("unavailable", f"No {pool} worker is running.")
