"""The findings of a collection's latest scan for duplicates: pairs of entries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lookalike.schemas import DuplicateGroup, DuplicatePage
from lookalike.storage.catalog import Catalog, describe_image
from lookalike.storage.collections import CollectionStore
from lookalike.storage.index import IndexStore
from lookalike.storage.jobs import JobStore, active_jobs, start_job
from lookalike.storage.ledger import Work
from lookalike.storage.servers.transaction import Transaction


def start_scan(collection: CollectionStore) -> JobStore:
    """Begin afresh, in place of any scan that is running."""

    def change(tx: Transaction) -> JobStore:
        for other in active_jobs(collection):
            if other.kind == "duplicates" and not other.ended:
                JobStore(collection.store, other.id).cancel(tx)
        job = start_job(tx, collection, "duplicates")
        collection.put(tx, scan=job.id)
        tx.do("UNLINK", collection.key("pairs"), collection.key("paired"))
        job.owe(tx)
        collection.lane(Work.SCAN, job.id).enqueue(tx, ["+0"])
        return job

    return collection.store.transact(change, grows=True)


def unpaired(collection: CollectionStore, entries: Sequence[int]) -> list[int]:
    """Those that have not already turned up as the copy of another."""
    found = collection.store.redis("SMISMEMBER", collection.key("paired"), *entries)
    return [entry for entry, paired in zip(entries, found, strict=True) if not paired]


def add_pairs(
    tx: Transaction, collection: CollectionStore, pairs: Iterable[tuple[int, int]]
) -> None:
    collection.check(tx)
    for pair in pairs:
        tx.do("SADD", collection.key("pairs"), f"{min(pair)} {max(pair)}")
        tx.do("SADD", collection.key("paired"), *pair)


def list_duplicates(collection: CollectionStore, after: int, limit: int) -> DuplicatePage:
    """Groups in the order in which their first pictures came. Deleted pictures drop out."""
    snapshot = IndexStore(collection).snapshot()
    pairs = collection.store.redis("SMEMBERS", collection.key("pairs"))
    components = _components((int(a), int(b)) for a, b in map(str.split, pairs))
    groups = {
        first: alive
        for first, members in components.items()
        if first > after and len(alive := list(filter(snapshot.is_alive, members))) > 1
    }
    firsts, items = sorted(groups), []
    for first in firsts[:limit]:
        found = Catalog(collection).by_entry(groups[first]).values()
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
