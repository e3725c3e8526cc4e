"""What a pool's child processes do.

A forked child inherits this module. A spawned one, as on macOS, inherits only the environment and
Celery's configuration, and imports the module anew. So all that a child needs is set up here.
"""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from celery import current_app, shared_task, signals

from lookalike.api.names import Pool
from lookalike.service.logs import start_logging
from lookalike.service.queues import QUERY_TASK, WORK_TASK
from lookalike.service.settings import Settings
from lookalike.storage.servers.store import Store
from lookalike_workers.pool import memory
from lookalike_workers.pool.runner import run_due_work

ANSWERING = ("search", "shard", "models")
"""The pools that somebody waits for. They bypass the ledger."""

# Queries come first: on a shared machine, the other pools get the processor time that is left.
# Their parents are spared, which on a busy machine would take a minute to start, and miss beats.
# Clustering comes before the rest, since nothing is found until there is a first model.
_NICENESS = {"cluster": 8, "extract": 15, "train": 15}


def pool_module(pool: str) -> ModuleType:
    return import_module(f"lookalike_workers.{pool}")


def store() -> Store:
    """Connections must not cross a fork."""
    return _store_of(os.getpid())


@cache
def _store_of(process: int) -> Store:
    return Store(Settings())


@cache
def _rest() -> memory.Rest:
    """A process that somebody waits for keeps its models and its compiled loops."""
    is_awaited = current_app.conf.lookalike_pool in ANSWERING
    begin = memory.return_freed_memory if is_awaited else memory.start_afresh
    return memory.Rest(store().settings.rest_seconds, begin)


def _start_child(**_: Any) -> None:
    pool = current_app.conf.lookalike_pool
    start_logging(Settings().log_level)
    memory.keep_freed_memory()
    if pool in ANSWERING:
        pool_module(pool).warm_up()
    else:
        os.nice(_NICENESS[pool])


def _answer(query: str) -> None:
    conf = current_app.conf
    with _rest().put_off():
        pool_module(conf.lookalike_pool).answer(store(), conf.lookalike_worker, query)


def _work(pool: Pool) -> None:
    with _rest().put_off():
        run_due_work(store(), pool, pool_module(pool).HANDLERS)


shared_task(name=QUERY_TASK)(_answer)
shared_task(name=WORK_TASK)(_work)
signals.worker_process_init.connect(_start_child)
# With a receiver on this signal, Celery leaves logging as it finds it.
signals.setup_logging.connect(lambda **_: None, weak=False)
