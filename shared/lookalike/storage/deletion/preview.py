"""Looking at a deletion before it is accepted."""

from functools import partial
from itertools import compress
from typing import Any
from unicodedata import normalize

from lookalike.api.errors import LookalikeError
from lookalike.fields.conditions import (
    Combined,
    Condition,
    Has,
    Not,
    compile_filter,
    field_conditions,
)
from lookalike.schemas import DeletionPreview, DeletionRequest
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Upload
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore, described, meeting

_SHOWN, _PAGE, _MANY = 100, 500, 5000


def preview_deletion(collection: CollectionStore, selection: DeletionRequest) -> DeletionPreview:
    """Raises for a filter that is probably mistyped."""
    total = collection.state().images
    if selection.ids is not None:
        return _preview_ids(Catalog(collection), selection.ids, total)
    fields, binned, names = FieldStore(collection), set[int](), set[str]()
    for page in filter(None, Bin(collection).pages()):
        pictures = [each.picture for each in page]
        fitting = compress(page, meeting(selection.filter, pictures))
        binned.update(each.upload.number for each in fitting)
        names.update(*(described(*each).fields for each in pictures))
    fields.check_strictly(selection.filter, names)
    listed = fields.select(selection.filter, None, _SHOWN)
    if listed.total >= total > 1 and _spares_values(compile_filter(selection.filter)):
        raise LookalikeError(
            "invalid_filter",
            f"The filter's `not` spares no picture, so it would erase all {total:,}. Check the "
            'spelling of its value. To erase them all, use {"id": {"prefix": ""}}.',
        )
    uploads, after = list[Upload](), None
    while collection.state().binned and (
        living := Catalog(collection).select(selection.filter, None, after, _MANY)[0]
    ):
        uploads += [upload for _, upload in living if upload.versions]
        after = living[-1][0]
    found = _from_bin(collection, binned, uploads)
    return DeletionPreview(images=listed.total, of=total, ids=listed.ids, **found)


def _preview_ids(catalog: Catalog, given: list[str], total: int) -> DeletionPreview:
    ids = sorted({normalize("NFC", image_id) for image_id in given})
    found, unknown, binned, uploads = [], [], set[int](), []
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        for image_id, record in zip(page, catalog.peek(page), strict=True):
            found += [image_id] if record.uploads else []
            unknown += [] if record.entries else [image_id]
            binned.update(record.bin)
            uploads += [upload for upload in record.uploads if upload.versions]
    from_bin = _from_bin(catalog.collection, binned, uploads)
    return DeletionPreview(
        images=len(found), of=total, ids=found[:_SHOWN], unknown=unknown, **from_bin
    )


def _from_bin(
    collection: CollectionStore, entries: set[int], uploads: list[Upload]
) -> dict[str, Any]:
    """The preview's fields for the bin: `entries`, and earlier versions of them and `uploads`."""
    read = partial(Bin(collection).read, collection.store.reader)
    uploads = [*uploads, *(each.upload for each in read(entries))]
    found = read(sorted(entries.union(*(each.versions for each in uploads))))
    return {"binned": len(found), "binned_ids": [each.id for each in found[:_SHOWN]]}


def _spares_values(condition: Condition) -> bool:
    """Whether it has a `not` about some value, and not merely about having the field."""
    if isinstance(condition, Not):
        return not all(isinstance(each, Has) for each in field_conditions(condition))
    return isinstance(condition, Combined) and any(map(_spares_values, condition.conditions))
