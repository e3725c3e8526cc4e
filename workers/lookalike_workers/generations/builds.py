"""What the stages of building a generation share, in whichever pool they run."""

from collections.abc import Callable, Mapping

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.schemas import Error
from lookalike.storage.collections import STAGE_NAMES, CollectionStore
from lookalike.storage.generations import Build, Generation, Mark, Stage
from lookalike.storage.ledger import AT_FRONT, Lease, Work
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore
from lookalike_workers.pool.runner import Handler

Outcome = Callable[[Transaction], Build]
"""Stores what a stage has learned, and gives the build with that in it."""

_WORK: dict[Stage, Work] = {
    "vocabulary": Work.CLUSTER,
    "words": Work.CLUSTER,
    "groups": Work.CLUSTER,
    "group-network": Work.TRAIN,
    "label-network": Work.TRAIN,
}


def stage_handler(stages: Mapping[Stage, Callable[[CollectionStore, Build], Outcome]]) -> Handler:
    """A handler that runs a build's next stage, if it is still one of these."""

    def run(collection: CollectionStore, lease: Lease) -> None:
        build = collection.state().building
        learn = stages.get(build.stages[0]) if build and build.stages else None
        outcome = learn(collection, build) if build and learn else None

        def commit(tx: Transaction) -> None:
            if outcome and collection.models(tx)[1] == build:
                done = outcome(tx)
                enter_stage(tx, collection, done.but(stages=done.stages[1:]))
            lease.finish(tx)

        collection.store.transact(commit)

    return Handler(run, give_up=fail_build)


def enter_stage(tx: Transaction, collection: CollectionStore, build: Build) -> None:
    """Set a build's first remaining stage going. The plan sees to encoding and to the switch."""
    collection.put(tx, building=build)
    collection.lane(Work.PLAN).enqueue(tx, delay=AT_FRONT)
    for stage in build.stages[:1]:
        for job in build.jobs:
            JobStore(collection.store, job).report(tx, STAGE_NAMES[stage])
        if stage in _WORK:
            collection.lane(_WORK[stage], build.job).enqueue(tx)


def end_build(
    tx: Transaction, collection: CollectionStore, build: Build, error: Error | None = None
) -> None:
    if error and build.draft.encoder != getattr(collection.models(tx)[0], "encoder", None):
        forget_coverage(tx, collection, build.draft.encoder)
    collection.put(tx, building=None, error=error)
    collection.lane(Work.PLAN).enqueue(tx)
    collection.lane(Work.MERGE).enqueue(tx)
    for job in build.jobs:
        JobStore(collection.store, job).complete(tx, error=error)


def forget_coverage(tx: Transaction, collection: CollectionStore, encoder: int) -> None:
    for kind in collection.state().kinds:
        collection.coverage(encoder, kind).forget(tx)


def fail_build(tx: Transaction, collection: CollectionStore, lease: Lease, error: Error) -> None:
    build = collection.models(tx)[1]
    if build and build.job == lease.lane.job:
        end_build(tx, collection, build, error)


def marked(draft: Generation, stage: Stage, entries: Array, **notes: str) -> Generation:
    """The draft, with a note of which entries there were when this stage was learned."""
    mark = Mark(images=len(entries), through=int(entries.max(initial=0)), **notes)
    return draft.but(marks=draft.marks | {stage: mark})


def seeded() -> np.random.Generator:
    """The same pictures, sent in the same order, give the same model."""
    return np.random.default_rng(0)
