"""Looking at a deletion before it is accepted."""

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
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore

_SHOWN, _PAGE = 100, 500


def preview_deletion(collection: CollectionStore, selection: DeletionRequest) -> DeletionPreview:
    """Raises for a filter that is probably mistyped."""
    total = collection.state().images
    if selection.ids is not None:
        return _preview_ids(Catalog(collection), selection.ids, total)
    fields = FieldStore(collection)
    fields.check(selection.filter, strict=True)
    listed = fields.select(selection.filter, None, _SHOWN)
    if listed.total >= total > 1 and _spares_values(compile_filter(selection.filter)):
        raise LookalikeError(
            "invalid_filter",
            f"The filter's `not` spares no picture, so it would erase all {total:,}. Check the "
            'spelling of its value. To erase them all, use {"id": {"prefix": ""}}.',
        )
    return DeletionPreview(images=listed.total, of=total, ids=listed.ids)


def _preview_ids(catalog: Catalog, given: list[str], total: int) -> DeletionPreview:
    ids = sorted({normalize("NFC", image_id) for image_id in given})
    pages = (catalog.peek(ids[start : start + _PAGE]) for start in range(0, len(ids), _PAGE))
    found = [record.id for page in pages for record in page if record.uploads]
    unknown = sorted(set(ids) - set(found))
    return DeletionPreview(images=len(found), of=total, ids=found[:_SHOWN], unknown=unknown)


def _spares_values(condition: Condition) -> bool:
    """Whether it has a `not` about some value, and not merely about having the field."""
    if isinstance(condition, Not):
        return not all(isinstance(each, Has) for each in field_conditions(condition))
    return isinstance(condition, Combined) and any(map(_spares_values, condition.conditions))
