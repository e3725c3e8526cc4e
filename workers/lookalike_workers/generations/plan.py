"""A collection's life: the one place that decides what is learned next, and switches over to it.

The plan is queued by every change, and stays queued for as long as anything is unfinished. So a
collection is idle exactly when it has no plan.
"""

import time
from collections.abc import Sequence

from lookalike.schemas import CollectionSettings
from lookalike.signals import optional, space_kind, space_signal
from lookalike.storage.adding.requests import take_retrains
from lookalike.storage.adding.waiting import parked, resume
from lookalike.storage.collections import CollectionStore, State
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.generations import Build, Generation, Mark, Stage
from lookalike.storage.ledger import AT_FRONT, Lease, Work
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
from lookalike_workers.generations import schedule
from lookalike_workers.generations.builds import end_build, enter_stage, forget_coverage
from lookalike_workers.mirror.stored_arrays import living_entries
from lookalike_workers.signals.filling import FillProgress, keep_filling

_PAUSE_SECONDS = 1
# An open job that has had no request for this long no longer holds learning back.
_LULL_SECONDS = 10
_ENTRIES_PER_STEP = 2000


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
                    return lease.postpone(tx)  # The next step sees the collection open.
        running = [job for job in jobs if not job.ended]
        moved = _resume_uploads(tx, collection, state, running)
        fill = keep_filling(tx, collection, state)
        if building:
            moved |= _advance(tx, collection, state, building, running)
        else:
            moved |= _begin(tx, collection, state, running, fill)
        working = any(job.pending or _is_receiving(job) for job in running)
        if moved and not state.serving:
            # Nothing can be found until these few steps are done.
            return lease.postpone(tx, AT_FRONT)
        if moved or building or working or fill.is_fetching or fill.filling:
            return lease.postpone(tx, 0 if moved else _PAUSE_SECONDS)
        return lease.finish(tx)

    collection.store.transact(step)


def _resume_uploads(
    tx: Transaction, collection: CollectionStore, state: State, jobs: Sequence[JobState]
) -> bool:
    """Release the uploads that have no more reason to wait for a first model."""
    waiting_jobs = set() if state.serving or state.error else {job.id for job in jobs}
    ready = [each for each in parked(collection) if each[0] not in waiting_jobs][:_ENTRIES_PER_STEP]
    resume(tx, collection, ready)
    return bool(ready)


def _begin(
    tx: Transaction,
    collection: CollectionStore,
    state: State,
    running: Sequence[JobState],
    fill: FillProgress,
) -> bool:
    settings = _usable_settings(state, fill)
    # Pictures wait for a model that is on its way, unless getting it has failed before.
    waits_for_model = any(not status.failures for status in fill.unready.values())
    if state.serving is None:
        stages = (
            schedule.FIRST if _can_learn_first_model(state, running) and not waits_for_model else ()
        )
    elif state.serving.settings != settings and _needs_no_learning(state.serving, settings):
        draft = state.serving.but(settings=settings)
        _switch(tx, collection, state, Build(draft=draft, stages=(), jobs=()))
        return True
    else:
        busy = any(job.pending or _is_receiving(job) for job in running if job.is_adding)
        labels, count_after = Catalog(collection).examples(), IndexStore(collection).count_alive
        has_new_space = _has_new_space(state.serving, settings, fill)
        stages = schedule.stale_stages(
            state, settings, labels, count_after, busy=busy, has_new_space=has_new_space
        )
    stages = () if state.error else stages
    # A request to retrain waits for that model too, and for the first encoder.
    wait = waits_for_model or (not (stages or state.serving) and any(job.queued for job in running))
    asked = [] if wait else take_retrains(tx, collection)
    if asked and state.images:
        stages = schedule.EVERYTHING
    elif asked:
        stages = schedule.FIRST
    if not stages:
        return False
    _start_build(tx, collection, state, settings, stages, asked)
    return True


def _usable_settings(state: State, fill: FillProgress) -> CollectionSettings:
    """The collection's settings, but for those that would replace a signal too early.

    A version that serves stays until its successor's model is there and, under the same encoder,
    until most pictures have the successor.
    """
    settings, serving = state.record.settings, state.serving
    if serving is None:
        return settings
    before, after = optional(serving.settings), optional(settings)
    replaced = [signal for signal, kind in before.items() if after.get(signal, kind) != kind]
    if serving.settings.of_encoder != settings.of_encoder:
        can_switch = fill.unready.keys().isdisjoint(replaced)
    else:
        can_switch = fill.is_done_with(replaced) and fill.failing.isdisjoint(replaced)
    return settings if can_switch else serving.settings.model_copy(update=settings.of_encoder)


def _needs_no_learning(serving: Generation, settings: CollectionSettings) -> bool:
    """Whether all that was learned still holds. A signal that is new is then simply lacking."""
    keeps_space = not serving.space or space_kind(serving.settings) == space_kind(settings)
    return keeps_space and serving.settings.of_encoder == settings.of_encoder


def _has_new_space(serving: Generation, settings: CollectionSettings, fill: FillProgress) -> bool:
    if serving.settings != settings:
        return True
    signal, learned = space_signal(settings), serving.marks.get("groups", Mark()).signal
    is_filled = signal is not None and fill.is_done_with([signal])
    return is_filled and not serving.space and learned != space_kind(settings)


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
        job.add_pending(tx)
        jobs = [job.id]
    draft = state.serving and state.serving.but(settings=settings)
    if draft is None or "vocabulary" in stages:
        draft = Generation(settings=settings)
    build = Build(draft=draft, stages=stages, jobs=tuple(jobs), requested=requested)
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
    elif build.stages[0] != "encode":
        return False
    elif build.queue_from is not None:
        # Pictures that are committed from now on are encoded for the draft as they come.
        entries = living_entries(collection)
        entries = entries[entries >= build.queue_from][:_ENTRIES_PER_STEP].tolist()
        lane.enqueue(tx, entries)
        if build.job:
            JobStore(collection.store, build.job).add_pending(tx, len(entries))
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
    if before and before.encoder != draft.encoder:
        index.want_purge(tx)
        forget_coverage(tx, collection, before.encoder)
    collection.put(tx, serving=draft.but(number=index.write(tx, "generation", draft.dump())))
    collection.changed(tx)
    end_build(tx, collection, build)
