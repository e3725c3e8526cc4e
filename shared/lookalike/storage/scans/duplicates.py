"""A scan's result as users see it: the groups that remain, and whether it is up to date."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import is_discarded
from lookalike.schemas import DuplicateGroup, DuplicatePage, Image, ScanState
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import CollectionRecord
from lookalike.storage.files.catalog import Catalog, describe_image
from lookalike.storage.scans.history import FoundGroup, History, ScanStore, Subject, history
from lookalike.storage.scans.links import linked_groups
from lookalike.storage.scans.spares import doubts_about, inheritance
from lookalike.storage.search.index import IndexStore, Snapshot
from lookalike.storage.work.jobs import JobStore, active_jobs

_NOTICES: dict[ScanState, str] = {
    "none": "There has been no such scan.",
    "running": "A scan is running.",
    "cancelled": "The latest scan was cancelled.",
    "failed": "The latest scan failed.",
    "outdated": "The scan is out of date.",
}


def list_duplicates(
    collection: CollectionStore, subject: Subject, after: int, limit: int
) -> DuplicatePage:
    """The groups of the latest complete scan. Deleted pictures drop out."""
    store = collection.store
    scans = history(store.reader, collection, subject)
    other = replace(collection, uid=subject.against or collection.uid)
    ours, theirs = IndexStore(collection).snapshot(), IndexStore(other).snapshot()
    groups, cursor, unscanned, unanchored = list[FoundGroup](), None, 0, 0
    outlives = _outlives_first(collection, subject)
    if scans.complete:
        scan = ScanStore(collection, scans.complete.job)
        for stored in scan.groups(after):
            seen = _as_seen(collection, stored, ours)
            remaining = [each for each in seen if _is_still_group(each, outlives, ours, theirs)]
            if remaining and len(groups) >= limit:
                cursor = str(stored.first - 1)
                break
            groups += remaining
        unscanned = _unscanned(collection, ours, scan.bitmap("seen"))
        if subject.against:
            unscanned += _unscanned(other, theirs, scan.bitmap("seen-against"))
        # Of a picture that has gone, it cannot be told whether a key with a filter saw it.
        unanchored = _count_beyond(collection.narrow_bitmap(scan.bitmap("anchors")), ours.live)
    state = _state(collection, scans, outdated=bool(unscanned or unanchored))
    records = ours.state.record, theirs.state.record
    described = (_describe(group, subject, (collection, other), records) for group in groups)
    return DuplicatePage(
        items=list(filter(None, described)),
        next_cursor=cursor,
        job=scans.latest.job if scans.latest else None,
        scan=scans.complete.job if scans.complete else None,
        state=state,
        notice=_notice(collection, state, scans, unscanned),
        scanned_at=scans.complete.began if scans.complete else None,
        unscanned=unscanned,
    )


def _as_seen(collection: CollectionStore, group: FoundGroup, ours: Snapshot) -> list[FoundGroup]:
    """Two crops of a picture that a key cannot see may have nothing in common."""
    if not (collection.key_filter and group.links):
        return [group]
    return linked_groups([link for link in group.links if all(map(ours.is_alive, link[:2]))])


def _is_still_group(group: FoundGroup, outlives: bool, ours: Snapshot, theirs: Snapshot) -> bool:
    rest = sum(map(theirs.is_alive, group.turns))
    return rest > 0 if ours.is_alive(group.first) else rest > 1 and outlives


def _outlives_first(collection: CollectionStore, subject: Subject) -> bool:
    """Whether a group is still one without its first picture, which a key may be unable to see."""
    return not subject.against and (subject.kind == "copies" or bool(collection.key_filter))


def _describe(
    group: FoundGroup,
    subject: Subject,
    collections: Sequence[CollectionStore],
    records: Sequence[CollectionRecord],
) -> DuplicateGroup | None:
    first = Catalog(collections[0]).by_entry([group.first])
    rest = Catalog(collections[1]).by_entry(list(group.turns))
    if len(first) + len(rest) < 2 or not (first or _outlives_first(collections[0], subject)):
        return None
    if not first:
        group = _led_by(group, next(iter(rest)))
    members, homes = [*first.values(), *rest.values()], [records[0]] * len(first)
    homes += [records[1]] * len(rest)
    images = [describe_image(home, *member) for home, member in zip(homes, members, strict=True)]
    ids = {entry: image_id for entry, (image_id, _) in rest.items()}
    described = DuplicateGroup(
        ids=[image.id for image in images],
        images=images,
        collections=[home.name for home in homes],
        turns=[0] * len(first) + [group.turns[entry] for entry in rest],
        scores={ids[entry]: score for entry, score in group.scores.items() if entry in ids},
    )
    if subject.kind == "duplicates":
        described.doubts = {ids[e]: why for e, why in doubts_about(group, first | rest).items()}
        described.reason = _reason(*images)
        described.gains, described.conflicts = inheritance(members[0][1], dict(members[1:]))
    return described


def _led_by(group: FoundGroup, entry: int) -> FoundGroup:
    """With another first picture, and without what was said of the earlier one."""
    base = group.turns[entry]
    turns = {
        other: (turn ^ base) & 4 | (base - turn if base >= 4 else turn - base) % 4
        for other, turn in group.turns.items()
    }
    return FoundGroup(first=entry, turns=turns, doubts={}, scores=group.scores)


def _reason(kept: Image, *spares: Image) -> str:
    if not (rivals := [spare for spare in spares if not is_discarded(spare.id)]):
        return "The others are in a recycle bin."
    sizes = [spare.width * spare.height for spare in rivals if spare.sha256 != kept.sha256]
    if not sizes:
        return "The files are the same, byte for byte."
    if max(sizes) > kept.width * kept.height:
        return "What has more pixels seems to be an enlargement."
    if max(sizes) < kept.width * kept.height:
        return "It has the most pixels."
    return "Of those of its size, it is the likeliest to be the original."


def _unscanned(collection: CollectionStore, snapshot: Snapshot, seen: bytes) -> int:
    # Whether a queued picture passes a key's filter is not known yet.
    jobs = [] if collection.key_filter else active_jobs(collection)
    queued = sum(job.queued for job in jobs if not job.ended)
    return queued + _count_beyond(snapshot.live, seen)


def _count_beyond(bitmap: bytes, other: bytes) -> int:
    """How many bits are set in the one, and not in the other."""
    return (int.from_bytes(bitmap, "little") & ~int.from_bytes(other, "little")).bit_count()


def _state(collection: CollectionStore, scans: History, *, outdated: bool) -> ScanState:
    if scans.latest is None:
        return "none"
    if scans.latest == scans.complete:
        return "outdated" if outdated else "current"
    with suppress(LookalikeError):  # Jobs expire.
        job = JobStore(collection.store, scans.latest.job).state()
        if not job.cancelled:
            return "failed" if job.error else "running"
    return "cancelled"


def _notice(
    collection: CollectionStore, state: ScanState, scans: History, unscanned: int
) -> str | None:
    sentences = [_NOTICES[state]] if state in _NOTICES else []
    # The reason may name a picture that a key with a filter cannot see.
    if state == "failed" and scans.latest and not collection.key_filter:
        error = JobStore(collection.store, scans.latest.job).state().error
        sentences += [error.message] if error else []
    if scans.latest != scans.complete:
        sentences += ["The groups are an earlier scan's." if scans.complete else "None has ended."]
    if unscanned:
        sentences += [f"Pictures added or restored since, and not compared: {unscanned:,}."]
    elif state == "outdated":
        sentences += ["A picture to keep has been deleted, so its spares must be compared anew."]
    return " ".join(sentences) or None
