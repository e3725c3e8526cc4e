"""Liveness, readiness and metrics. Without a key, a probe says only yes or no."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lookalike.api.errors import LookalikeError
from lookalike.api.names import POOLS, Pool
from lookalike.schemas import Error, Readiness
from lookalike.storage.recovery.installation import (
    check_bucket,
    check_collections,
    check_installation,
)
from lookalike.storage.search.shards import current_layout, is_sharded
from lookalike.storage.servers.durability import redis_warnings
from lookalike_gateway.context import caller, store
from lookalike_gateway.failures import RETRY_SECONDS
from lookalike_gateway.guard import identify, require_scope
from lookalike_gateway.metrics import Metrics
from lookalike_gateway.routing import Routes

routes = Routes("operations")

_NOT_READY = Error(code="unavailable", message="Not ready. With an API key, this says why.")


@routes("GET /healthz", None, Readiness)
def health() -> Readiness:
    """The gateway itself is alive."""
    return Readiness(ready=True, checks={})


@routes("GET /readyz", None, Readiness)
def readiness() -> Response:
    """200 when every part works; otherwise 503. Given a key, it names those that do not."""
    checks: dict[str, Callable[[], object]] = {
        "redis": lambda: store().redis("PING"),
        "broker": lambda: store().broker.queue_length("search"),
        "object_store": lambda: check_bucket(store()),
        "data": _check_data,
        **{pool: partial(_require_worker, pool) for pool in POOLS},
    }
    faults: dict[str, LookalikeError] = {}
    for name, check in checks.items():
        try:
            check()
        except LookalikeError as error:
            faults[name] = error
    answer, detailed = Readiness(ready=not faults, checks={}), False
    # With Redis down, only the admin's key can be told from a wrong one.
    with suppress(LookalikeError):
        detailed = identify() and not caller().is_filtered
    if detailed:
        answer.checks = {name: str(faults.get(name, "ok")) for name in checks}
        with suppress(LookalikeError):
            answer.warnings = redis_warnings(store().redis)
    if not faults:
        return Response(answer.model_dump_json(), mimetype="application/json")
    causes = dict.fromkeys(error.message for error in faults.values())
    cause = Error(code=next(iter(faults.values())).code, message=" ".join(causes))
    answer.error = cause if detailed else _NOT_READY
    headers = {"Retry-After": str(RETRY_SECONDS)}
    return Response(answer.model_dump_json(), 503, headers, mimetype="application/json")


@routes("GET /metrics", "search", "text/plain")
def metrics() -> Response:
    """Prometheus metrics for the whole service."""
    require_scope(None)
    return Response(generate_latest(Metrics(store())), content_type=CONTENT_TYPE_LATEST)


def _require_worker(pool: Pool) -> None:
    if not store().broker.workers(pool):
        raise LookalikeError("unavailable", f"No {pool} worker is running.")
    if pool == "search" and is_sharded(store()):
        current_layout(store()).require_all()


def _check_data() -> None:
    check_installation(store())
    check_collections(store())
