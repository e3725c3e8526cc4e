"""SIGKILL for every part, under load, against a model of what was acknowledged.

The seed fixes the faults and each user's choices; the scheduler still decides how they interleave.
The long form is `pytest tests/faults/test_kills.py -s --kills 300`.
"""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle
from pathlib import Path

import psutil
import pytest

from lookalike import LookalikeError
from lookalike.schemas import Job
from lookalike.storage.servers.store import Store
from tests.faults.shop import Shop
from tests.faults.traffic import (
    RESUME_SECONDS,
    Api,
    frozen,
    picture,
    running,
    until,
    wipe_and_rebuild,
)
from tests.faults.workload import ANCHORS, Workload
from tests.receiver import Receiver
from tests.stack import LOOKALIKE, Stack

POOLS = ["extract", "cluster", "train"]
LEASE_SECONDS = 4
_KILLS_PER_FREEZE = 60
_REACHES = ("all", "all", "parent", "child")


def test_nothing_acknowledged_is_lost(tmp_path: Path, pytestconfig: pytest.Config) -> None:
    kills, seed = pytestconfig.getoption("kills"), pytestconfig.getoption("fault_seed")
    rng, killed, resumptions = random.Random(seed), Counter[str](), []
    stack = Stack(
        tmp_path / "home", lease_seconds=LEASE_SECONDS, open_job_seconds=5, read_text=True
    )
    stack.up("--shards", pytestconfig.getoption("shards"))
    with ExitStack() as running_stack:
        running_stack.callback(stack.down)
        store, parts = Store(stack.settings), list(stack.plan.commands)
        api, frozen_pools = Api(stack.url, stack.key, "pictures"), cycle(POOLS)
        shop = Shop(stack.url, stack.key, running_stack.enter_context(Receiver()))
        with Workload(api, seed, tmp_path.resolve() / "nas", shop) as workload:
            # A burst strikes each part once, and so none that is still starting.
            for first in range(0, kills, len(parts)):
                if first % _KILLS_PER_FREEZE < len(parts):
                    _freeze_past_lease(stack, store, next(frozen_pools))
                    killed["(freezes)"] += 1
                victims = rng.sample(parts, min(len(parts), kills - first))
                for part in _working_first(store, victims):
                    killed["(at work)"] += _catch_at_work(store, part)
                    _kill(stack, part, rng.choice(_REACHES))
                    killed[part] += 1
                    # The next can strike while this one is being recovered from.
                    time.sleep(rng.uniform(0, 0.8))
                resumptions.append(_seconds_to_resume(stack, store, workload, first))
                print(
                    f"{first + len(victims)} kills; resumed in {resumptions[-1]:.1f} s", flush=True
                )
                workload.raise_failures()
        before = workload.check_at_rest()
        generations = workload.api.client.collection("pictures").model.generation
        wipe_and_rebuild(stack)
        after = workload.check_at_rest()
        changes = api.client.sync("pictures").changes
        assert changes.model_dump(exclude_defaults=True).keys() == {"unchanged"}
    print(f"Faults: {dict(killed)}\nRequests: {dict(workload.tally)}")
    print(f"Files: {dict(workload.history.outcomes)}\nGenerations: {generations}")
    print(f"Pictures: {before}, and after the rebuild {after}. Slowest: {max(resumptions):.1f} s")
    assert max(resumptions) < RESUME_SECONDS
    assert generations > 1
    assert workload.tally.keys() >= {"uploads", "archives", "deletes", "searches", "syncs"}


def _working_first(store: Store, victims: list[str]) -> Iterator[str]:
    """A pool that is idle at its turn comes last. An idle worker has nothing to lose."""
    idle = []
    for part in victims:
        if part in POOLS and not _is_working(store, part):
            idle.append(part)
        else:
            yield part
    yield from idle


def _is_working(store: Store, pool: str) -> bool:
    """Whether the pool holds a living lease on a picture or a model, and not merely on upkeep."""
    kinds = ("extract", "encode", "unpack", "sync") if pool == "extract" else (pool,)
    with suppress(LookalikeError):  # Redis may just have been killed.
        leases = [key for kind in kinds for key in store.redis("KEYS", f"work:{kind}:*:leases")]
        ends = (key.replace(":leases", ":due") for key in leases)
        return any(store.redis("ZCOUNT", key, time.time(), "+inf") for key in ends)
    return False


def _catch_at_work(store: Store, part: str) -> bool:
    """Give a pool a second to be caught."""
    deadline = time.monotonic() + 1
    while part in POOLS and time.monotonic() < deadline:
        if _is_working(store, part):
            return True
        time.sleep(0.02)
    return False


def _kill(stack: Stack, part: str, reach: str) -> None:
    pid = until(lambda: stack.pid(part), f"a running {part}")
    if reach == "child" and (children := psutil.Process(pid).children()):
        children[0].kill()
        return
    (os.kill if reach == "parent" else os.killpg)(pid, signal.SIGKILL)
    until(lambda: stack.pid(part) != pid, f"the end of {part}")


def _freeze_past_lease(stack: Stack, store: Store, pool: str) -> None:
    """A second worker takes the work over. Then the first wakes, and thinks that it has it."""
    command = [*LOOKALIKE, "worker", pool, "--concurrency", "1"]
    with (
        (stack.home / "logs" / "second.log").open("ab") as log,
        running(command, stack.environment, stdout=log, stderr=log),
    ):
        until(lambda: len(store.broker.workers(pool)) == 2, f"a second {pool} worker")
        _catch_at_work(store, pool)
        with frozen(stack, pool):
            time.sleep(2 * LEASE_SECONDS)
        time.sleep(1)


def _seconds_to_resume(stack: Stack, store: Store, workload: Workload, number: int) -> float:
    """Until all is ready, a new picture is indexed, and every job has ended or is moving."""
    started, api = time.monotonic(), workload.api
    waiting = until(lambda: [[job for job in api.client.jobs() if not job.ended]], "the jobs")[0]
    canary = until(lambda: workload.upload({"canary.jpg": picture(9000 + number)}), "a canary")
    until(lambda: api.client.readiness().ready, "readiness")
    api.outcome(canary)
    assert set(api.found()) >= ANCHORS.keys()

    def is_moving(old: Job) -> bool:
        job = api.client.job(old)
        # One stage of learning shows no progress, however long it takes.
        learning = job.kind == "retrain" and any(_is_working(store, pool) for pool in POOLS[1:])
        return job.ended or learning or (job.stage, job.progress) != (old.stage, old.progress)

    # Retrainings share one build, or wait for it, and the oldest shows its progress.
    later = [job for job in waiting if job.kind == "retrain"][:-1]
    for old in (job for job in waiting if job not in later):
        until(partial(is_moving, old), f"a move of {old}")
    return time.monotonic() - started
