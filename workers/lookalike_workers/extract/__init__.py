"""The extract pool: everything that is done picture by picture, and the upkeep of the index."""

from lookalike.old_formats.format_1 import migrate
from lookalike.old_formats.migration import upgrade_records
from lookalike.storage.ledger import Work
from lookalike.storage.recovery.rebuilding import rebuild_collection
from lookalike_workers import scans, sync
from lookalike_workers.extract import bundles, ingest, manifest_rows, screening
from lookalike_workers.generations import encode, plan
from lookalike_workers.pool.runner import Handler
from lookalike_workers.signals import filling
from lookalike_workers.upkeep import folding, housekeeping, merge, rereading

HANDLERS = {
    Work.EXTRACT: Handler(ingest.ingest, ingest.give_up),
    Work.ENCODE: Handler(encode.encode, encode.give_up),
    Work.SCAN: Handler(scans.scan, scans.give_up),
    Work.UNPACK: Handler(bundles.carry_out, bundles.give_up),
    Work.ROWS: Handler(manifest_rows.apply_rows, manifest_rows.give_up),
    Work.FOLD: Handler(folding.fold),
    Work.REREAD: Handler(rereading.reread, rereading.give_up),
    Work.SYNC: Handler(sync.sync, sync.give_up),
    Work.SCHEDULE: Handler(sync.keep_schedule),
    Work.PLAN: Handler(plan.plan),
    Work.AWAIT_MODEL: Handler(filling.await_model),
    Work.SCREEN: Handler(screening.screen, screening.give_up),
    Work.RESUME: Handler(screening.resume),
    Work.FILL: Handler(filling.fill, filling.give_up),
    Work.FORGET: Handler(filling.forget_fields),
    Work.MERGE: Handler(merge.merge),
    Work.REBUILD: Handler(rebuild_collection),
    Work.MIGRATE: Handler(migrate),
    Work.UPGRADE_RECORDS: Handler(upgrade_records),
    Work.ERASE: Handler(housekeeping.erase),
    Work.EXPIRE: Handler(housekeeping.expire),
    Work.EXPIRE_BIN: Handler(housekeeping.expire_bin),
    Work.TIDY: Handler(housekeeping.tidy),
    Work.DROP: Handler(housekeeping.drop),
}
