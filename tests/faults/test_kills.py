"""SIGKILL for every part, under load, against a model of what was acknowledged.

The seed fixes the faults and each user's choices; the scheduler still decides how they interleave.
The long form is `pytest tests/faults/test_kills.py -s --kills 100`.
"""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil
import pytest

from lookalike.schemas import Job
from lookalike.storage.servers.store import Store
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
from tests.stack import LOOKALIKE, Stack

PARTS = ["extract", "cluster", "train", "search", "gateway", "redis", "broker", "minio"]
LEASE_SECONDS = 4
BURST = 10
_REACHES = ("all", "all", "parent", "child")


def test_nothing_acknowledged_is_lost(tmp_path: Path, pytestconfig: pytest.Config) -> None:
    kills, seed = pytestconfig.getoption("kills"), pytestconfig.getoption("fault_seed")
    rng, killed, resumptions = random.Random(seed), Counter[str](), []
    victims = _shuffled_forever(rng)
    with Stack(tmp_path, lease_seconds=LEASE_SECONDS, open_job_seconds=5) as stack:
        store = Store(stack.settings)
        with Workload(Api(stack.url, stack.key, "pictures"), seed) as workload:
            for first in range(0, kills, BURST):
                if first % (4 * BURST) == 0:
                    pool = "extract" if first == 0 else rng.choice(PARTS[:3])
                    _freeze_past_lease(stack, store, pool)
                    killed["(freezes)"] += 1
                # Within a burst, a kill can strike while the last one is being recovered from.
                for _ in range(min(BURST, kills - first)):
                    time.sleep(rng.uniform(0, 1))
                    _kill(stack, store, part := next(victims), rng.choice(_REACHES))
                    killed[part] += 1
                resumptions.append(_seconds_to_resume(stack, store, workload, first))
                print(
                    f"{min(first + BURST, kills)} kills; resumed in {resumptions[-1]:.1f} s",
                    flush=True,
                )
                workload.raise_failures()
        before = workload.check_at_rest()
        generations = workload.api.client.collection("pictures").model.generation
        wipe_and_rebuild(stack)
        after = workload.check_at_rest()
    print(f"Faults: {dict(killed)}\nRequests: {dict(workload.tally)}")
    print(f"Files: {dict(workload.history.outcomes)}\nGenerations: {generations}")
    print(f"Pictures: {before}, and after the rebuild {after}. Slowest: {max(resumptions):.1f} s")
    assert max(resumptions) < RESUME_SECONDS
    assert generations > 1
    assert workload.tally.keys() >= {"uploads", "archives", "deletes", "searches"}


def _shuffled_forever(rng: random.Random) -> Iterator[str]:
    while True:
        yield from rng.sample(PARTS, len(PARTS))


def _is_working(store: Store, pool: str) -> bool:
    """Whether the pool holds a living lease on a picture or a model, and not merely on upkeep."""
    kinds = ("extract", "encode", "unpack") if pool == "extract" else (pool,)
    leases = [key for kind in kinds for key in store.redis("KEYS", f"work:{kind}:*:leases")]
    ends = (key.replace(":leases", ":due") for key in leases)
    return any(store.redis("ZCOUNT", key, time.time(), "+inf") for key in ends)


def _catch_at_work(store: Store, pool: str) -> None:
    """Give it two seconds to be caught. An idle worker has nothing to lose."""
    deadline = time.monotonic() + 2
    while pool in PARTS[:3] and time.monotonic() < deadline:
        if until(lambda: [_is_working(store, pool)], "Redis")[0]:
            return
        time.sleep(0.02)


def _kill(stack: Stack, store: Store, part: str, reach: str) -> None:
    _catch_at_work(store, part)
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
        learning = job.kind == "retrain" and any(_is_working(store, pool) for pool in PARTS[1:3])
        return job.ended or learning or (job.stage, job.progress) != (old.stage, old.progress)

    for old in waiting:
        until(partial(is_moving, old), f"a move of {old}")
    return time.monotonic() - started
