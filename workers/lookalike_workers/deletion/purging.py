"""Emptying the bin, and what follows any erasure: ridding the stores of what the records lost."""

from functools import partial

from lookalike.storage.adding.intake import CHUNK
from lookalike.storage.adding.plans import erase_used_plans
from lookalike.storage.documents import Binned
from lookalike.storage.files.bin import Bin, cursor_at
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.ledger import Work
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.durability import SMALL_LOG_BYTES, compact_log
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundle, Bundles
from lookalike.storage.work.turns import Stage, Turn

# Short enough that the worker which ends the purge finds the deletion due. Idle ones look for due
# work only twice a second, whatever this is.
_PAUSE_SECONDS = 0.01


def emptying_stages(bundle: Bundle) -> list[Stage]:
    return [Stage("erasing", partial(_empty, bundle)), purge_stage(bundle)]


def purge_stage(bundle: Bundle) -> Stage:
    return Stage("erasing", partial(_purge, bundle))


def _empty(bundle: Bundle, turn: Turn) -> None:
    """What has come to the bin since the request stays."""
    collection, job = turn.collection, turn.job

    def erase(pictures: list[Binned], tx: Transaction) -> None:
        if not job.is_cancelled(tx):
            job.tally(tx, deleted=Catalog(collection).erase_binned(tx, pictures, job.id))

    def step(position: str) -> str | None:
        start = position or cursor_at(bundle.before or bundle.number)
        found, cursor = Bin(collection).latest(start, CHUNK)
        collection.store.transact(partial(erase, found))
        return cursor

    turn.repeat(step)


def _purge(bundle: Bundle, turn: Turn) -> None:
    """Its position is the number of the purge that it has asked for."""
    collection, store = turn.collection, turn.collection.store
    if not turn.position:
        FieldStore(collection).fold()
        erase_used_plans(collection)
        purging = partial(Bundles(collection).save, bundle=bundle.but(is_purging=True))
        turn.advance(str(store.transact(IndexStore(collection).want_purge)), purging)
    is_purged = collection.state().purged >= int(turn.position)
    if not is_purged or collection.lane(Work.ERASE, turn.job.id).size(store):
        turn.wait(_PAUSE_SECONDS)
    compact_log(store.redis, SMALL_LOG_BYTES)
