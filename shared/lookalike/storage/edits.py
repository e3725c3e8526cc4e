"""Changes to one image's record that bring no new picture."""

import json
import unicodedata

from lookalike.api.errors import LookalikeError
from lookalike.schemas import MAX_LABEL_LENGTH, Metadata
from lookalike.storage.catalog import Catalog, Revision, image_not_found
from lookalike.storage.documents import ImageRecord, Upload
from lookalike.storage.servers.transaction import Transaction


def with_fields(upload: Upload, fields: Metadata, max_bytes: int) -> Upload:
    """Merge in `label` and metadata fields. A null removes one."""
    label = fields.get("label", upload.label)
    given = {name: value for name, value in fields.items() if name != "label"}
    metadata = {k: v for k, v in (upload.metadata | given).items() if v is not None}
    try:
        size = len(json.dumps(metadata, ensure_ascii=False, allow_nan=False).encode())
    except ValueError as error:
        raise LookalikeError("invalid_metadata", f"The metadata is not JSON: {error}.") from None
    if size > max_bytes:
        message = f"The metadata has {size:,} bytes; the limit is {max_bytes:,}."
        raise LookalikeError("too_large", message)
    text = None if label is None else unicodedata.normalize("NFC", str(label).strip())
    if text and len(text) > MAX_LABEL_LENGTH:
        message = f"The label has {len(text):,} characters; the limit is {MAX_LABEL_LENGTH}."
        raise LookalikeError("too_large", message)
    return upload.but(label=text or None, metadata=metadata)


def edited(record: ImageRecord, fields: Metadata, max_bytes: int) -> ImageRecord:
    """The record with the fields merged into its picture, and into any that will replace it."""
    return record.but(
        current=record.current and with_fields(record.current, fields, max_bytes),
        pending=record.pending and with_fields(record.pending, fields, max_bytes),
    )


def edit_image(catalog: Catalog, image_id: str, fields: Metadata) -> Upload:
    store = catalog.collection.store

    def change(tx: Transaction) -> Upload:
        (before,) = catalog.read(tx, [image_id])
        after = edited(before, fields, store.settings.max_metadata_bytes)
        if after.current is None:
            raise image_not_found(image_id)
        if after != before or catalog.unsettled([image_id]):
            catalog.write(tx, [Revision(image_id, after)])
        return after.current

    return store.transact(change, grows=True)


def delete_image(catalog: Catalog, image_id: str) -> None:
    """Delete an id's picture, and any upload of it that is still queued."""

    def change(tx: Transaction) -> None:
        if not catalog.read(tx, [image_id])[0].uploads:
            raise image_not_found(image_id)
        catalog.write(tx, [Revision(image_id, ImageRecord())])

    catalog.collection.store.transact(change)
