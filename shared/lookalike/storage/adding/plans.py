"""A manifest's preview, and the plan that is kept of it until an upload confirms it.

A plan is its rows, each with the picture that it was shown to join. The upload takes a copy, so
the plan need not outlast its job.
"""

import json
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, get_args

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Joins, ManifestPreview, PreviewRequest, PreviewRow
from lookalike.sources.joining import Target
from lookalike.sources.manifests import Row
from lookalike.storage.adding.kept_rows import KeptRow, SortedRows, join_rows
from lookalike.storage.collections import CollectionStore
from lookalike.storage.layout import PLANS_PATH, plan_path
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction

PLAN_SECONDS = 3600
_MAX_LISTED_BYTES = 32_000_000


def preview(
    rows: Iterable[Row],
    files: Collection[str],
    collection: CollectionStore | None,
    options: PreviewRequest,
    plan: IO[bytes],
) -> ManifestPreview:
    """Joins the rows, and writes them to `plan`. The answer lists the first of each kind."""
    columns, listed, bare = dict[str, None](), [], set(files)
    counts, sizes = dict.fromkeys(get_args(Joins), 0), Counter[Joins]()
    with TemporaryFile() as read:
        read.writelines(json.dumps([r.line, r.id, r.fields]).encode() + b"\n" for r in rows)

        def names() -> Iterator[str]:
            read.seek(0)
            return (json.loads(text)[1] for text in read)

        # A member of an archive may fit a row better than any stored picture does.
        target_of = join_rows(names, files, None if options.archives else collection)
        read.seek(0)
        for text in read:
            line, name, fields = json.loads(text)
            target = target_of(name)
            if options.archives and target.joins == "nothing":
                target = Target("archive")
            if not (options.drop_unjoined and target.joins in ("ambiguous", "nothing")):
                KeptRow(name, fields, target).write(plan)
            columns |= dict.fromkeys(fields)
            bare.discard(target.id or "")
            counts[target.joins] += 1
            sizes[target.joins] += len(text)
            if counts[target.joins] <= options.limit and sizes[target.joins] <= _MAX_LISTED_BYTES:
                listed.append(PreviewRow(line=line, name=name, fields=fields, **target._asdict()))
    return ManifestPreview(
        columns=list(columns), counts=counts, rows=listed, files_without_row=sorted(bare), notes=[]
    )


def keep_plan(store: Store, collection: str, rows: IO[bytes]) -> str:
    plan = secrets.token_hex(16)
    store.blobs.put(plan_path(collection, plan), rows)
    return plan


@contextmanager
def planned_rows(store: Store, collection: str, plan: str) -> Iterator[SortedRows]:
    path = plan_path(collection, plan)
    with TemporaryFile() as rows:
        try:
            if store.blobs.stat(path).modified < time.time() - PLAN_SECONDS:
                raise MissingBlobError(path)
            store.blobs.download(path, rows)
        except MissingBlobError:
            message = f"{collection} has no such preview of a manifest. It may have expired."
            raise LookalikeError("plan_not_found", message, 404) from None
        yield SortedRows({}, rows)


def erase_old_plans(store: Store) -> None:
    old = time.time() - PLAN_SECONDS
    store.blobs.remove([blob.path for blob in store.blobs.walk(PLANS_PATH) if blob.modified < old])


def note_used_plan(collection: CollectionStore, name: str, plan: str) -> None:
    """From now on it holds pictures' fields, so any erasure takes it too."""

    def change(tx: Transaction) -> None:
        collection.check(tx)
        tx.do("SADD", collection.key("plans"), plan_path(name, plan))
        tx.do("EXPIRE", collection.key("plans"), PLAN_SECONDS)

    collection.store.transact(change)


def erase_used_plans(collection: CollectionStore) -> None:
    if paths := collection.store.redis("SMEMBERS", collection.key("plans")):
        collection.store.blobs.remove(paths)
        collection.store.transact(lambda tx: tx.do("SREM", collection.key("plans"), *paths[:1000]))
