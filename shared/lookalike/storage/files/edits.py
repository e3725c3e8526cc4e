"""Changes to labels and metadata, which take effect in the order of their requests.

A bundle is carried out some time after it is acknowledged. A field that is written meanwhile gets
the bundle's number as its *barrier*, and no bundle up to that number changes it.
"""

import json
import time
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from lookalike.api.errors import LookalikeError
from lookalike.api.nesting import check_nesting
from lookalike.schemas import MAX_LABEL_LENGTH, Metadata, Shown
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import ImageRecord, Upload, overlaid
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog, Revision, image_not_found
from lookalike.storage.files.edit_log import logged, logged_by_hand
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.bundles import Bundles


@dataclass(frozen=True)
class Editor:
    """Writes fields on behalf of one request."""

    max_bytes: int
    sent: int
    """The number of the request's bundle, or 0 for one that is carried out as it is made."""
    barrier: int
    """The latest bundle before the request that is still unfinished, or 0."""
    job: str = ""

    @classmethod
    def of(cls, collection: CollectionStore, sent: int = 0, job: str = "") -> Self:
        limit = collection.store.settings.max_metadata_bytes
        return cls(limit, sent, Bundles(collection).barrier(sent), job)

    def is_overruled(self, barrier: int) -> bool:
        """Whether what has this barrier was done by a later request."""
        return 0 < self.sent <= barrier

    def may_set(self, upload: Upload, name: str) -> bool:
        return not self.is_overruled(upload.barriers.get(name, 0))

    def upload(self, upload: Upload, fields: Metadata) -> Upload:
        """Merge in `label` and metadata fields. A null removes one."""
        refused = {name for name in fields if not self.may_set(upload, name)}
        refused |= {"label_source"} if "label" in refused else set()
        fields = {name: value for name, value in fields.items() if name not in refused}
        after = _with_fields(upload, fields, self.max_bytes)
        if self.barrier:
            barriers = {name: max(self.barrier, upload.barriers.get(name, 0)) for name in fields}
            return after.but(barriers=upload.barriers | barriers)
        # No bundle is queued any more, so the next change drops the old barriers.
        return after if self.sent or after == upload else after.but(barriers={})

    def edit(self, upload: Upload, fields: Metadata) -> Upload:
        """The same for fields that a user gives this very picture, so that it can be undone."""
        if upload.label_source and "label" in fields and not self.job:
            # A person who repeats a model's label confirms it. A manifest may merely list it.
            fields = {"label_source": None} | fields
        after = self.upload(upload, fields)
        if upload.given is not None:
            after = after.but(given=tuple(sorted({*upload.given, *fields})))
            if upload.job == self.job:
                return after  # Undoing that job takes the whole picture out.
        return (
            logged(upload, after, self.job) if self.job else logged_by_hand(upload, after, fields)
        )

    def record(self, record: ImageRecord, fields: Metadata) -> ImageRecord:
        """The record with the fields merged into its picture, and into any that will replace it.

        An edit by hand is meant for the picture that was shown, and not for one that is about to
        move here from another id.
        """

        def edited(upload: Upload) -> Upload:
            moves_in = record.current and upload.move and upload.move.id != record.id
            return upload if moves_in and not self.job else self.edit(upload, fields)

        return record.revised(edited)


def normal_label(text: str) -> str | None:
    return unicodedata.normalize("NFC", text.strip()) or None


def edit_image(
    catalog: Catalog,
    image_id: str,
    fields: Metadata,
    sha256: str | None = None,
    label: str | None = None,
) -> Upload:
    """Refuses a picture that awaits its deletion, or the edit could pass to the id's next one."""

    def change(tx: Transaction) -> Upload:
        (before,) = catalog.read(tx, [image_id])
        check_unchanged(before, sha256)
        _check_label(before, label)
        after = Editor.of(catalog.collection).record(before, fields)
        deletion = Bundles(catalog.collection).deleting([image_id]).get(image_id, 0)
        if after.current is None or not after.outlives(deletion):
            raise image_not_found(image_id)
        if after != before or catalog.unsettled([image_id]):
            catalog.write(tx, [Revision(image_id, after)])
        if "label" in fields:
            tx.do("ZADD", catalog.collection.key("given-labels"), time.time(), after.current.number)
        return after.current

    return catalog.collection.store.transact(change, grows=True)


def labels_given_since(collection: CollectionStore, since: datetime) -> list[int]:
    """The entries whose label a person has set since then, even to what it was."""
    key = collection.key("given-labels")
    return list(map(int, collection.store.redis("ZRANGEBYSCORE", key, since.timestamp(), "+inf")))


def delete_image(catalog: Catalog, image_id: str, sha256: str | None = None) -> None:
    """Erase an id's picture, any upload of it that is still queued, and all of it in the bin."""

    def change(tx: Transaction) -> None:
        (record,) = catalog.read(tx, [image_id])
        if not record.entries:
            raise image_not_found(image_id)
        check_unchanged(record, sha256)
        after = ImageRecord(removed=record.synced)
        versions = Bin(catalog.collection).versions(tx, record, after)
        catalog.write(tx, [Revision(image_id, after)])
        catalog.erase_binned(tx, versions)

    catalog.collection.store.transact(change)


def check_unchanged(record: ImageRecord, sha256: str | None) -> None:
    """With a `sha256`, a write is for that picture, and for none that has taken its id since."""
    if sha256 and any(each.sha256 != sha256 and not each.failed for each in record.uploads):
        message = f"Another picture has replaced {record.id} meanwhile, so nothing was changed."
        raise LookalikeError("picture_changed", message)


def check_shown(catalog: Catalog, shown: Shown) -> None:
    ids = [unicodedata.normalize("NFC", each) for each in shown.sha256]
    for record, sha256 in zip(catalog.peek(ids), shown.sha256.values(), strict=True):
        check_unchanged(record, sha256)


def _check_label(record: ImageRecord, label: str | None) -> None:
    """With a `label`, a write is only for a picture that still has it. The empty text is none."""
    if label is not None and record.current and record.current.label != normal_label(label):
        message = f"Someone has changed the label of {record.id} meanwhile, so it stays."
        raise LookalikeError("picture_changed", message)


def _with_fields(upload: Upload, fields: Metadata, max_bytes: int) -> Upload:
    label = fields.get("label", upload.label)
    text = None if label is None else normal_label(str(label))
    after = upload.with_fields(overlaid(upload.fields, fields | {"label": text}))
    try:
        check_nesting(fields)
        size = len(json.dumps(after.metadata, ensure_ascii=False, allow_nan=False).encode())
        (text or "").encode()
    except ValueError as error:
        raise LookalikeError("invalid_metadata", f"The fields cannot be kept: {error}.") from None
    if size > max_bytes:
        message = f"The metadata has {size:,} bytes; the limit is {max_bytes:,}."
        raise LookalikeError("too_large", message)
    if text and len(text) > MAX_LABEL_LENGTH:
        message = f"The label has {len(text):,} characters; the limit is {MAX_LABEL_LENGTH}."
        raise LookalikeError("too_large", message)
    return after
