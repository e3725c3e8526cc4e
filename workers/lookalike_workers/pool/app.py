"""One pool as a Celery worker: the chores of its parent process.

The parent computes nothing, since faiss and scikit-learn hang in the children of one that has.
The parent of a seldom busy pool does not even import such libraries, which saves 90 MB. So the
chores that need them import them when they run.
"""

import gc
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal

from billiard.exceptions import WorkerLostError
from celery import signals

from lookalike.api.errors import LookalikeError
from lookalike.api.names import Pool
from lookalike.service.queues import URGENT_QUEUE, celery_app
from lookalike.service.settings import Settings
from lookalike.service.shares import WHOLE, Share
from lookalike.storage import ledger
from lookalike.storage.adding.plans import erase_old_plans
from lookalike.storage.collections import CollectionStore, collection_uids
from lookalike.storage.ledger import Work
from lookalike.storage.search.shards import FETCHING, READY
from lookalike_workers.mirror.cache import prune_cache
from lookalike_workers.pool import tasks
from lookalike_workers.pool.tasks import ANSWERING, pool_module, store
from lookalike_workers.webhooks import start_deliveries

log = logging.getLogger(__name__)

_EXTRAS = {"deep": "transformers", "surf": "mahotas"}
_BEAT_SECONDS, _SWEEP_SECONDS, _CACHE_SECONDS = 1, 0.5, 5
_UPKEEP_SECONDS = 60
# Each child of these imports its own code, which takes a second, and gives it back when it rests.
_SELDOM_BUSY = ("cluster", "train")


def run_pool(settings: Settings, pool: Pool | Literal["shard"], concurrency: int) -> None:
    name = f"{pool}-{secrets.token_hex(4)}@{socket.gethostname()}"
    extras = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    share = Share.parse(settings.shard) if settings.shard else WHOLE
    holds_rows = pool == "shard" or (pool == "search" and share == WHOLE)
    if pool == "shard":
        extras = [str(share), FETCHING]
    if pool not in _SELDOM_BUSY:
        pool_module(pool)
    app, stopping, planned = celery_app(settings), threading.Event(), threading.Event()
    app.conf.update(imports=[tasks.__name__], lookalike_pool=pool, lookalike_worker=name)

    def chore(seconds: float, action: Callable[[], None]) -> None:
        def repeat() -> None:
            while not stopping.is_set():
                try:
                    action()
                except LookalikeError as error:
                    log.debug("A chore must wait: %s", error)
                except Exception:
                    log.exception("A chore failed")
                stopping.wait(seconds)

        threading.Thread(target=repeat, daemon=True).start()

    def sweep(pool: Pool) -> None:
        if ledger.is_due(store(), pool):
            store().announce(pool)

    def refresh() -> None:
        prune_cache(store(), share if holds_rows else None)
        if holds_rows:
            from lookalike_workers.mirror.fetching import fetch_ahead

            fetch_ahead(store(), share)
        if pool == "shard" and READY not in extras:
            store().broker.beat(pool, name, [str(share), READY])
            store().broker.leave(pool, name, extras)
            extras[1] = READY

    def beat() -> None:
        if pool == "search":
            store().broker.declare_shards(share.shards)
        if pool == "models":
            store().broker.declare_models_pool()
        store().broker.beat(pool, name, extras)
        # A worker has no port, so a container's probes look at this file's age.
        with suppress(OSError):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (settings.home / "heartbeat").touch()

    def fetch_models() -> None:
        from lookalike_workers.signals.running import request_models

        if pool == "models" or not store().broker.has_models_pool():
            request_models(store())

    def look_after_collections() -> None:
        erase_old_plans(store())
        # This release may have other signals, or other versions of them, than the last.
        if not planned.is_set():
            for uid in collection_uids(store()).values():
                store().transact(CollectionStore(store(), uid).lane(Work.PLAN).enqueue)
            planned.set()

    def ready(**_: Any) -> None:
        chore(_BEAT_SECONDS, beat)
        chore(_CACHE_SECONDS, refresh)
        if pool in ("search", "models"):
            chore(_CACHE_SECONDS, fetch_models)
        if pool == "extract":
            chore(_UPKEEP_SECONDS, look_after_collections)
            chore(_SWEEP_SECONDS, lambda: start_deliveries(store()))
        if pool != "shard" and pool not in ANSWERING:
            chore(_SWEEP_SECONDS, partial(sweep, pool))
        log.info("The %s pool is ready, with %d processes", pool, concurrency)

    def stopped(**_: Any) -> None:
        stopping.set()
        with suppress(LookalikeError):
            store().broker.leave(pool, name, extras)

    def failed(exception: BaseException, args: list[str], **_: Any) -> None:
        if isinstance(exception, WorkerLostError):
            # Billiard gives the signal only as text.
            killed = "SIGKILL" in str(exception) or "SIGTERM" in str(exception)
            pool_module(pool).report_crash(store(), *args, killed=killed)

    if pool in ANSWERING:
        signals.task_failure.connect(failed, weak=False)
    signals.worker_ready.connect(ready, weak=False)
    signals.worker_shutdown.connect(stopped, weak=False)
    worker = app.Worker(
        hostname=name,
        queues={"shard": [share.name], "models": [pool, URGENT_QUEUE]}.get(pool, [pool]),
        concurrency=concurrency,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        redirect_stdouts=False,
        quiet=True,
    )
    gc.freeze()
    gc.enable()
    worker.start()
    raise SystemExit(worker.exitcode)
