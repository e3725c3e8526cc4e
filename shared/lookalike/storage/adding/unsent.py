"""The files that a sender has promised a job, and has not sent yet.

Without them, an upload that breaks off would read as a smaller one that is done.
"""

from collections.abc import Iterable

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Page, UnsentFile
from lookalike.storage.layout import job_key
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore


def expect_files(job: JobStore, ids: Iterable[str]) -> None:
    state = job.state()
    if state.kind != "ingest" or not state.is_open or state.cancelled:
        raise LookalikeError("job_closed", f"Job {job.id} is not open for files.")
    _mark(job, set(ids), unsent=True)


def note_arrivals(job: JobStore, ids: Iterable[str]) -> None:
    _mark(job, set(ids), unsent=False)


def list_unsent(job: JobStore, cursor: str | None, limit: int) -> Page[UnsentFile]:
    key, start = job_key(job.id, "unsent"), f"({cursor}" if cursor else "-"
    ids = job.store.redis("ZRANGE", key, start, "+", "BYLEX", "LIMIT", 0, limit + 1)
    items = [UnsentFile(id=each) for each in ids[:limit]]
    return Page(items=items, next_cursor=items[-1].id if ids[limit:] else None)


def _mark(job: JobStore, ids: set[str], *, unsent: bool) -> None:
    key = job_key(job.id, "unsent")

    def change(tx: Transaction) -> None:
        # Reading the count holds it still, and with it the list.
        count = int(tx.get(job.key, "unsent") or 0)
        if not (ids and (count or unsent)):
            return
        listed = sum(score is not None for score in job.store.redis("ZMSCORE", key, *ids))
        for each in ids:
            tx.do(*(("ZADD", key, 0) if unsent else ("ZREM", key)), each)
        tx.set(job.key, "unsent", str(count - listed + (len(ids) if unsent else 0)))

    job.store.transact(change, grows=unsent)
