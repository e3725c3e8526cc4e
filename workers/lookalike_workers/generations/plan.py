"""A collection's life: the one place that decides what is learned next, and switches over to it.

The plan is queued by every change, and stays queued for as long as anything is unfinished. So a
collection is idle exactly when it has no plan.
"""

import time
from collections.abc import Sequence

from lookalike.schemas import CollectionSettings
from lookalike.storage.adding.requests import take_retrains
from lookalike.storage.adding.waiting import parked, resume
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.documents import Build, Generation, Stage
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import (
    CANCELLED,
    JobState,
    JobStore,
    active_jobs,
    retire,
    start_job,
)
from lookalike.storage.work.ledger import Lease, Work
from lookalike.vision.embedding.cache import Attempt
from lookalike_workers.generations import embedding, schedule
from lookalike_workers.generations.builds import end_build, enter_stage
from lookalike_workers.mirror.stored_arrays import living_entries

_PAUSE_SECONDS = 1
# An open job that has had no request for this long no longer holds learning back.
_LULL_SECONDS = 10
_ENTRIES_PER_STEP = 2000
_ADDING = ("ingest", "import", "sync", "restore", "undo", "rebuild")


def plan(collection: CollectionStore, lease: Lease) -> None:
    def step(tx: Transaction) -> None:
        lease.check(tx)
        building = collection.models(tx)[1]
        jobs, state = active_jobs(collection), collection.state()
        if state.rebuild and not collection.lane(Work.REBUILD, state.rebuild).is_empty(tx):
            return lease.postpone(tx, _PAUSE_SECONDS)
        for job in jobs:
            if job.ended:
                retire(tx, collection, job)
                if job.id == state.rebuild:
                    collection.put(tx, rebuild=None)
        running = [job for job in jobs if not job.ended]
        moved = _resume_uploads(tx, collection, state, running)
        attempt = embedding.report_model(tx, collection, state)
        fetching = attempt is not None and not attempt.progress.error
        if building:
            moved |= _advance(tx, collection, state, building, running)
        else:
            moved |= _begin(tx, collection, state, running, attempt)
        if attempt and not fetching:
            embedding.leave_watch(tx, collection)
        working = any(job.pending or _is_receiving(job) for job in running)
        if moved or building or fetching or working:
            return lease.postpone(tx, 0 if moved else _PAUSE_SECONDS)
        return lease.finish(tx)

    collection.store.transact(step)


def _resume_uploads(
    tx: Transaction, collection: CollectionStore, state: State, jobs: Sequence[JobState]
) -> bool:
    """Release the uploads that have no more reason to wait for a first model."""
    patient = set() if state.serving or state.error else {job.id for job in jobs}
    ready = [each for each in parked(collection) if each[0] not in patient][:_ENTRIES_PER_STEP]
    resume(tx, collection, ready)
    return bool(ready)


def _begin(
    tx: Transaction,
    collection: CollectionStore,
    state: State,
    running: Sequence[JobState],
    attempt: Attempt | None,
) -> bool:
    """`attempt` is the latest at getting the embedding model, while it is not ready."""
    settings = embedding.usable_settings(state, model_ready=not attempt)
    if state.serving is None:
        # The first pictures wait for the model, unless getting it has failed before.
        patient = attempt and not attempt.failures
        stages = schedule.FIRST if _can_learn_first_model(state, running) and not patient else ()
    elif _only_adds_a_model(state.serving.settings, settings):
        draft = state.serving.but(settings=settings)
        _switch(tx, collection, state, Build(draft=draft, stages=(), jobs=()))
        return True
    else:
        ingests = [job for job in running if job.kind in _ADDING and not job.dry_run]
        busy = any(job.pending or _is_receiving(job) for job in ingests)
        labels, count_after = Catalog(collection).labels(), IndexStore(collection).count_alive
        fill_in = not (attempt or busy) and _lacks_meaning(collection, state.serving)
        stages = schedule.stale_stages(
            state, settings, labels, count_after, busy=busy, can_fill_in=fill_in
        )
    stages = () if state.error else stages
    # A request to retrain waits for a first model that is on its way.
    wait = not (stages or state.serving) and any(job.queued for job in running)
    asked = [] if wait else take_retrains(tx, collection)
    if asked and state.images:
        stages = schedule.EVERYTHING
    elif asked:
        stages = schedule.FIRST
    if not stages:
        return False
    _start_build(tx, collection, state, settings, stages, asked)
    return True


def _only_adds_a_model(before: CollectionSettings, after: CollectionSettings) -> bool:
    """Then the encoder and its segments stay, and every file simply lacks its vector."""
    return before != after and before == after.model_copy(update={"embedding_model": None})


def _lacks_meaning(collection: CollectionStore, serving: Generation) -> bool:
    if not serving.settings.embedding_model:
        return False
    return not serving.space or collection.embedded(serving.encoder).count_missing() > 0


def _can_learn_first_model(state: State, jobs: Sequence[JobState]) -> bool:
    enough = schedule.is_early_model_due(sum(j.waiting for j in jobs), sum(j.queued for j in jobs))
    extracted = any(job.waiting == job.pending > 0 and not _is_receiving(job) for job in jobs)
    return enough or extracted or state.images > 0


def _is_receiving(job: JobState) -> bool:
    return job.is_open and time.time() - job.touched < _LULL_SECONDS


def _start_build(
    tx: Transaction,
    collection: CollectionStore,
    state: State,
    settings: CollectionSettings,
    stages: tuple[Stage, ...],
    jobs: list[str],
) -> None:
    requested = bool(jobs)
    if not jobs and stages != schedule.WORDS:
        job = start_job(tx, collection, "retrain")
        job.owe(tx)
        jobs = [job.id]
    draft = state.serving
    if draft is None or "vocabulary" in stages:
        draft = Generation(settings=settings)
    queue_from = 0 if stages[0] == "embed" else None
    build = Build(
        draft=draft, stages=stages, jobs=tuple(jobs), requested=requested, queue_from=queue_from
    )
    enter_stage(tx, collection, build)


def _advance(
    tx: Transaction,
    collection: CollectionStore,
    state: State,
    build: Build,
    running: Sequence[JobState],
) -> bool:
    lane = collection.lane(Work.ENCODE, build.job)
    if build.jobs and not {job.id for job in running} & set(build.jobs):
        end_build(tx, collection, build, CANCELLED)
    elif not build.stages:
        _switch(tx, collection, state, build)
    elif build.stages[0] not in ("encode", "embed"):
        return False
    elif build.queue_from is not None:
        # Pictures that are committed from now on are encoded for the draft as they come.
        if build.stages[0] == "embed":
            entries = embedding.unembedded(collection, build.draft.encoder)
        else:
            entries = living_entries(collection)
        entries = entries[entries >= build.queue_from][:_ENTRIES_PER_STEP].tolist()
        lane.enqueue(tx, entries)
        if build.job:
            JobStore(collection.store, build.job).owe(tx, len(entries))
        # A short step is the last. Looking again would never end while pictures keep coming.
        rest = entries[-1] + 1 if len(entries) == _ENTRIES_PER_STEP else None
        collection.put(tx, building=build.but(queue_from=rest))
    elif lane.is_empty(tx):
        enter_stage(tx, collection, build.but(stages=build.stages[1:]))
    else:
        return False
    return True


def _switch(tx: Transaction, collection: CollectionStore, state: State, build: Build) -> None:
    index, before = IndexStore(collection), state.serving
    count = before.summary.generation + 1 if before else 1
    draft = build.draft.but(summary=build.draft.summary.model_copy(update={"generation": count}))
    # A new space means that embeddings were filled in, by encoding their pictures again.
    if before and (before.encoder, before.space) != (draft.encoder, draft.space):
        index.want_purge(tx)
    if before and before.encoder != draft.encoder:
        collection.embedded(before.encoder).forget(tx)
    collection.put(tx, serving=draft.but(number=index.write(tx, "generation", draft.dump())))
    collection.changed(tx)
    end_build(tx, collection, build)
