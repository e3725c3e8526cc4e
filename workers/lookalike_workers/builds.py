"""What the stages of building a generation share, in whichever pool they run."""

from collections.abc import Callable, Mapping

import numpy as np

from lookalike.arrays import Array
from lookalike.schemas import Error
from lookalike.storage.collections import STAGE_NAMES, Shelf
from lookalike.storage.documents import Build, Generation, Mark, Stage
from lookalike.storage.jobs import JobFile
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.transaction import Transaction
from lookalike_workers.runner import Handler

Outcome = Callable[[Transaction], Build]
"""Stores what a stage has learned, and gives the build with that in it."""

_WORK: dict[Stage, Work] = {
    "vocabulary": Work.CLUSTER,
    "words": Work.CLUSTER,
    "groups": Work.CLUSTER,
    "group-network": Work.TRAIN,
    "label-network": Work.TRAIN,
}


def stage_handler(stages: Mapping[Stage, Callable[[Shelf, Build], Outcome]]) -> Handler:
    """A handler that runs a build's next stage, if it is still one of these."""

    def run(shelf: Shelf, lease: Lease) -> None:
        build = shelf.state().building
        learn = stages.get(build.stages[0]) if build and build.stages else None
        outcome = learn(shelf, build) if build and learn else None

        def commit(tx: Transaction) -> None:
            if outcome and shelf.models(tx)[1] == build:
                done = outcome(tx)
                enter_stage(tx, shelf, done.but(stages=done.stages[1:]))
            lease.finish(tx)

        shelf.store.transact(commit)

    return Handler(run, give_up=fail_build)


def enter_stage(tx: Transaction, shelf: Shelf, build: Build) -> None:
    """Set a build's first remaining stage going. The plan sees to encoding and to the switch."""
    shelf.put(tx, building=build)
    shelf.lane(Work.PLAN).enqueue(tx)
    for stage in build.stages[:1]:
        for job in build.jobs:
            JobFile(shelf.store, job).report(tx, STAGE_NAMES[stage])
        if stage in _WORK:
            shelf.lane(_WORK[stage], build.job).enqueue(tx)


def end_build(tx: Transaction, shelf: Shelf, build: Build, error: Error | None = None) -> None:
    shelf.put(tx, building=None, error=error)
    shelf.lane(Work.PLAN).enqueue(tx)
    shelf.lane(Work.MERGE).enqueue(tx)
    for job in build.jobs:
        JobFile(shelf.store, job).settle(tx, error=error)


def fail_build(tx: Transaction, shelf: Shelf, lease: Lease, error: Error) -> None:
    build = shelf.models(tx)[1]
    if build and build.job == lease.lane.job:
        end_build(tx, shelf, build, error)


def marked(draft: Generation, stage: Stage, entries: Array, labels: str = "") -> Generation:
    """The draft, with a note of which entries there were when this stage was learned."""
    mark = Mark(images=len(entries), through=int(entries.max(initial=0)), labels=labels)
    return draft.but(marks=draft.marks | {stage: mark})


def seeded() -> np.random.Generator:
    """The same pictures, sent in the same order, give the same model."""
    return np.random.default_rng(0)
