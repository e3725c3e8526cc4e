"""The findings of a collection's latest scan for duplicates: pairs of entries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lookalike.schemas import DuplicateGroup, DuplicatePage
from lookalike.storage.catalog import Catalog, describe_image
from lookalike.storage.collections import Shelf
from lookalike.storage.index import IndexStore
from lookalike.storage.jobs import JobFile, active_jobs, start_job
from lookalike.storage.ledger import Work
from lookalike.storage.transaction import Transaction


def start_scan(shelf: Shelf) -> JobFile:
    """Begin afresh, in place of any scan that is running."""

    def change(tx: Transaction) -> JobFile:
        for other in active_jobs(shelf):
            if other.kind == "duplicates" and not other.ended:
                JobFile(shelf.store, other.id).cancel(tx)
        job = start_job(tx, shelf, "duplicates")
        shelf.put(tx, scan=job.id)
        tx.do("UNLINK", shelf.key("pairs"), shelf.key("paired"))
        job.owe(tx)
        shelf.lane(Work.SCAN, job.id).enqueue(tx, ["+0"])
        return job

    return shelf.store.transact(change, grows=True)


def unpaired(shelf: Shelf, entries: Sequence[int]) -> list[int]:
    """Those that have not already turned up as the copy of another."""
    found = shelf.store.redis("SMISMEMBER", shelf.key("paired"), *entries)
    return [entry for entry, paired in zip(entries, found, strict=True) if not paired]


def add_pairs(tx: Transaction, shelf: Shelf, pairs: Iterable[tuple[int, int]]) -> None:
    shelf.check(tx)
    for pair in pairs:
        tx.do("SADD", shelf.key("pairs"), f"{min(pair)} {max(pair)}")
        tx.do("SADD", shelf.key("paired"), *pair)


def list_duplicates(shelf: Shelf, after: int, limit: int) -> DuplicatePage:
    """Groups in the order in which their first pictures came. Deleted pictures drop out."""
    snapshot = IndexStore(shelf).snapshot()
    pairs = shelf.store.redis("SMEMBERS", shelf.key("pairs"))
    components = _components((int(a), int(b)) for a, b in map(str.split, pairs))
    groups = {
        first: alive
        for first, members in components.items()
        if first > after and len(alive := list(filter(snapshot.is_alive, members))) > 1
    }
    firsts, items = sorted(groups), []
    for first in firsts[:limit]:
        found = Catalog(shelf).by_entry(groups[first]).values()
        images = [describe_image(snapshot.state.record.name, *each) for each in found]
        images.sort(key=lambda image: (-image.width * image.height, -image.bytes, image.id))
        items.append(DuplicateGroup(ids=[image.id for image in images], images=images))
    cursor = str(firsts[limit - 1]) if len(firsts) > limit else None
    return DuplicatePage(items=items, next_cursor=cursor, job=snapshot.state.scan)


def _components(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    """Connected entries, under the lowest of them."""
    parents: dict[int, int] = {}

    def root(entry: int) -> int:
        while (parent := parents.setdefault(entry, entry)) != entry:
            parents[entry] = entry = parents[parent]
        return entry

    for pair in pairs:
        low, high = sorted(map(root, pair))
        parents[high] = low
    components = defaultdict(list)
    for entry in list(parents):
        components[root(entry)].append(entry)
    return components
