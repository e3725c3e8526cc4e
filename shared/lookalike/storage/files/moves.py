"""Files that have moved: the same bytes under a new id.

The new id gets a copy of the old one's objects, so nothing is sent or extracted again. The old id
goes only when the new one is searchable, so a move that fails or is cancelled loses nothing.
"""

from pathlib import PurePosixPath

from lookalike.schemas import Metadata
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.files.catalog import Catalog, Revision
from lookalike.storage.files.edits import fields_of
from lookalike.storage.servers.transaction import Transaction


def folder_of(image_id: str) -> str:
    return PurePosixPath(image_id).parent.name


def carried_fields(old_id: str, old: Upload, *, by_folder: bool) -> Metadata:
    """What a file takes along. A label that it had from its folder stays with the folder."""
    named_after_folder = by_folder and old.label == folder_of(old_id)
    return old.metadata if named_after_folder else fields_of(old)


def finish_move(tx: Transaction, catalog: Catalog, upload: Upload) -> None:
    """Delete the id that a newly indexed upload moved from, unless that has changed since."""
    if move := upload.move:
        (old,) = catalog.read(tx, [move.id])
        if old.number == move.record:
            catalog.write(tx, [Revision(move.id, ImageRecord())])
