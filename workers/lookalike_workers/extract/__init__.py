"""The extract pool: everything that is done picture by picture, and the upkeep of the index."""

from lookalike.storage.recovery.migration import list_twins, migrate
from lookalike.storage.recovery.rebuilding import rebuild_collection
from lookalike.storage.work.ledger import Work
from lookalike_workers import scans, sync
from lookalike_workers.extract import ingest, rows, unpack
from lookalike_workers.generations import embedding, encode, plan
from lookalike_workers.pool.runner import Handler
from lookalike_workers.upkeep import folding, housekeeping, merge, rereading

HANDLERS = {
    Work.EXTRACT: Handler(ingest.ingest, ingest.give_up),
    Work.ENCODE: Handler(encode.encode, encode.give_up),
    Work.SCAN: Handler(scans.scan, scans.give_up),
    Work.UNPACK: Handler(unpack.unpack, unpack.give_up),
    Work.ROWS: Handler(rows.apply_rows, rows.give_up),
    Work.FOLD: Handler(folding.fold),
    Work.REREAD: Handler(rereading.reread, rereading.give_up),
    Work.SYNC: Handler(sync.sync, sync.give_up),
    Work.SCHEDULE: Handler(sync.keep_schedule),
    Work.PLAN: Handler(plan.plan),
    Work.WATCH: Handler(embedding.watch),
    Work.MERGE: Handler(merge.merge),
    Work.REBUILD: Handler(rebuild_collection),
    Work.MIGRATE: Handler(migrate),
    Work.LIST_TWINS: Handler(list_twins),
    Work.ERASE: Handler(housekeeping.erase),
    Work.EXPIRE: Handler(housekeeping.expire),
    Work.EXPIRE_BIN: Handler(housekeeping.expire_bin),
    Work.TIDY: Handler(housekeeping.tidy),
    Work.DROP: Handler(housekeeping.drop),
}
