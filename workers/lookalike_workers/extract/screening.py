"""Screening for a watch: a picture of either collection is searched for in the other."""

import logging
import time
from collections.abc import Iterator
from functools import cache, partial

from lookalike.api.errors import LookalikeError
from lookalike.api.names import Mode
from lookalike.retrieval.rounds import DEPTHS
from lookalike.schemas import Error, Result, SearchRequest
from lookalike.signals import space_kind, space_signal
from lookalike.storage.collections import CollectionGoneError, CollectionStore
from lookalike.storage.documents import NamedUpload
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import deferred_key
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.search.queries import Query
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.watches.alerts import AlertPicture, AlertRecord, raise_alerts
from lookalike.storage.watches.watches import Watching, being_rebuilt, find_watching, is_rebuilding
from lookalike.storage.work.turns import TURN_SECONDS
from lookalike_workers.search.answers import answer_search
from lookalike_workers.search.parts import shares_only_a_region
from lookalike_workers.signals.running import Runner

log = logging.getLogger(__name__)

_VERIFYING_MS = 30_000
# Deferred pictures go back so many at a time, so that new ones do not queue behind them all.
_RESUMED = 256
_PAUSE_SECONDS = 2


def screen(side: CollectionStore, lease: Lease) -> None:
    store, deadline, done = side.store, time.monotonic() + TURN_SECONDS, list[str]()
    look_up, is_ready = cache(partial(find_watching, store)), cache(_is_ready)
    for item in lease.items:
        key, entry, part = item.split()
        try:
            if (watching := look_up(key)) and side in watching.sides:
                for picture in Catalog(side).by_entry([int(entry)]).values():
                    upload = NamedUpload(*picture)
                    _screen_part(watching, side, upload, int(part), is_ready(watching, side))
        except CollectionGoneError as error:
            # It also seems gone as its rebuild begins. The next try will know.
            raise being_rebuilt() from error
        except LookalikeError as error:
            if error.temporary:
                raise
            store.transact(partial(_fail, side=side, item=item, reason=error.message))
        done.append(item)
        if time.monotonic() > deadline:
            break
    store.transact(lambda tx: lease.finish(tx, done))


def give_up(tx: Transaction, side: CollectionStore, lease: Lease, error: Error) -> None:
    for item in lease.items:
        _fail(tx, side, item, error.message)


def _fail(tx: Transaction, side: CollectionStore, item: str, reason: str) -> None:
    """Count the picture as unscreened, unless it has left or the watch has."""
    key, entry, _ = item.split()
    if (watching := find_watching(side.store, key)) and Catalog(side).living(tx, [int(entry)]):
        log.error("Entry %s is not screened for %s: %s", entry, watching.watch.name, reason)
        watching.fail(tx, side, int(entry))


def resume(side: CollectionStore, lease: Lease) -> None:
    """Queue the pictures that were deferred for one watch, once nothing is lacking any more."""
    store, (key,) = side.store, lease.items
    deferred, watching = deferred_key(side.uid, key), find_watching(store, key)
    try:
        waits = watching and not _is_ready(watching, side)
    except CollectionGoneError:
        waits = True  # The next look will find no such watch, or no list.
    waits = waits or side.lane(Work.SCREEN).size(store) > _RESUMED
    entries = [] if waits else store.redis("SRANDMEMBER", deferred, _RESUMED)

    def commit(tx: Transaction) -> None:
        if entries:
            tx.do("SREM", deferred, *entries)
        if watching:
            watching.queue(tx, side, entries)
        if waits or entries:
            return lease.postpone(tx, _PAUSE_SECONDS if waits else 0)
        return lease.finish(tx)

    store.transact(commit)


def _other_side(watching: Watching, side: CollectionStore) -> CollectionStore | None:
    return watching.listed if side == watching.collection else watching.collection


def _is_ready(watching: Watching, side: CollectionStore) -> bool:
    """Whether a search of the other side now finds all that it ever will."""
    other = _other_side(watching, side)
    if not other or any(is_rebuilding(side.store.reader, each) for each in watching.sides):
        return False
    if not (serving := other.state().serving):
        return True
    if not (signal := space_signal(serving.settings)):
        return True
    gaps = other.coverage(serving.encoder, space_kind(serving.settings)).gaps()
    return not (gaps.count_wanted or Runner(side.store, serving.settings).status(signal).progress)


def _screen_part(
    watching: Watching, side: CollectionStore, picture: NamedUpload, part: int, is_ready: bool
) -> None:
    store, upload, other = side.store, picture.upload, _other_side(watching, side)
    if not other:
        # The list may come back from a backup, whose pictures are too old to be screened.
        store.transact(lambda tx: watching.defer(tx, side, [upload.number]))
        return
    # Whatever the other side indexes later is looked for on this side.
    if not ((state := other.state()).serving or state.rebuild):
        return
    # `is_ready` is of the whole batch, and a rebuild may have begun since.
    rebuilding = bool(state.rebuild or side.rebuild_job())
    is_ready = is_ready and not rebuilding
    query = AlertPicture.of(upload, upload.part(part).position)
    # Without a model only what is verified can fit, and ranking the rest would be wasted.
    mode: Mode = "auto" if state.serving and space_signal(state.serving.settings) else "match"
    found = [] if rebuilding else list(_fitting(side, picture.id, query, other, mode))

    def commit(tx: Transaction) -> None:
        living = Catalog(other).living(tx, [each.entry for each, _ in found])
        if Catalog(side).living(tx, [upload.number]):
            pairs = ((each, result) for each, result in found if each.entry in living)
            raise_alerts(tx, watching, [_alert(watching, side, query, *each) for each in pairs])
        if not is_ready:
            watching.defer(tx, side, [upload.number])
        if not (part or rebuilding):
            watching.queue_parts(tx, side, upload)

    if found or not is_ready or upload.part_count > 1:
        store.transact(commit)


def _fitting(
    side: CollectionStore, image_id: str, query: AlertPicture, other: CollectionStore, mode: Mode
) -> Iterator[tuple[AlertPicture, Result]]:
    asked = Query(request="", uid=other.uid, from_uid=side.uid)
    # Within one collection, a thousand equal pictures would make half a million pairs.
    for limit in DEPTHS[:1] if side == other else DEPTHS:
        request = SearchRequest(
            id=image_id, part=query.part, mode=mode, limit=limit, timeout_ms=_VERIFYING_MS
        )
        answer = answer_search(other, asked, request)
        if answer.missing_shards:
            raise LookalikeError("unavailable", "A shard is down.")
        results = [each for each in answer.results if each.fits]
        if len(results) < limit:
            break
    for result, record in zip(results, Catalog(other).peek([r.id for r in results]), strict=True):
        if (
            record.current
            and record.current.sha256 == result.sha256
            and not shares_only_a_region(query.part, result)
        ):
            found = AlertPicture.of(record.current, result.part)
            # A moved picture may have stayed under its old id too.
            if side != other or found.key != query.key:
                yield found, result


def _alert(
    watching: Watching,
    side: CollectionStore,
    query: AlertPicture,
    found: AlertPicture,
    result: Result,
) -> AlertRecord:
    new, listed, evidence = query, found, result.evidence
    within = watching.listed == watching.collection
    if found.identity > query.identity if within else side == watching.listed:
        new, listed = found, query
        evidence = evidence and evidence.model_copy(
            update={
                "query_outline": evidence.image_outline,
                "image_outline": evidence.query_outline,
            }
        )
    verdict = result.model_dump(include={"score", "verdict", "reasons"})
    return AlertRecord(
        watch=watching.watch.id, new=new, listed=listed, evidence=evidence, **verdict
    )
