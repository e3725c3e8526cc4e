"""What jobs have changed of a picture's label and fields, so that it can be taken back.

The log is a part of the picture, so it is moved, binned and erased with it.
"""

from collections import Counter
from collections.abc import Container, Iterable
from datetime import datetime
from typing import Any

from lookalike.schemas import Metadata, Sidecar
from lookalike.storage.documents import Edit, Upload

# For each field. To reach an earlier value, a user would first have to undo this many jobs.
_DEPTH = 8
_SIDECARS = "\0sidecars"


def undoable(upload: Upload) -> Metadata:
    """Its fields, and as one more of them, what its sidecars say."""
    said: list[Any] = [each.model_dump(mode="json", exclude_none=True) for each in upload.sidecars]
    return upload.fields | ({_SIDECARS: said} if said else {})


def logged(before: Upload, after: Upload, job: str, *, undoes: bool = False) -> Upload:
    """`after`, with a note of the values that this job has replaced."""
    old, new = undoable(before), undoable(after)
    replaced = {name: old.get(name) for name in old | new if old.get(name) != new.get(name)}
    if before.label_source != after.label_source:
        replaced["label"] = before.label  # A label and its source are taken back together.
    if not replaced:
        return after
    own = next((edit.before for edit in after.edits if edit.job == job), {})
    others = [edit for edit in after.edits if edit.job != job]
    edit = Edit(job=job, before=replaced | own, undoes=undoes)
    return after.but(edits=_within_depth([*others, edit]))


def logged_by_hand(before: Upload, after: Upload, names: Container[str]) -> Upload:
    """No undo touches a field that a person has set since, so its earlier values are dropped."""
    edits = _without(after.edits, names)
    if before.fields != after.fields:
        edits = (*(edit for edit in edits if edit.job), Edit())
    return after.but(edits=edits)


def reverted(upload: Upload, job: str, undo: str) -> Upload:
    """The picture once the job `undo` has taken back `job`'s edit, but for fields set since."""
    for place, edit in enumerate(upload.edits):
        if edit.job == job:
            earlier, later = upload.edits[:place], upload.edits[place + 1 :]
            set_since = {name for each in later if not each.undoes for name in each.before}
            values = {name: value for name, value in edit.before.items() if name not in set_since}
            sources = upload.label_source, values.get("label_source")
            if "label" not in values and "model" in sources:
                values.pop("label_source", None)  # Its label has been replaced since.
            fields: dict[str, Any] = undoable(upload) | values
            sidecars = tuple(map(Sidecar.model_validate, fields.pop(_SIDECARS, None) or ()))
            after = upload.with_fields(fields).but(sidecars=sidecars)
            if upload.origin and _SIDECARS in values:
                # No folder has this listing, so the next sync reads the sidecars again.
                after = after.but(origin=upload.origin.but(sidecars="undone"))
            after = after.but(edits=(*earlier, *_without([edit], values), *later))
            return logged(upload, after, undo, undoes=not edit.undoes)
    return upload


def is_edited_since(upload: Upload, job: str, began: datetime) -> bool:
    return any(edit.job != job and edit.at > began and not edit.undoes for edit in upload.edits)


def forgetting(upload: Upload, before: datetime) -> Upload:
    """Without the edits from before that time, unless none of them holds an earlier value."""
    old = (value for edit in upload.edits if edit.at < before for value in edit.before.values())
    if all(value is None for value in old):
        return upload
    return upload.but(edits=tuple(edit for edit in upload.edits if edit.at >= before))


def _without(edits: Iterable[Edit], names: Container[str]) -> tuple[Edit, ...]:
    rest = (e.but(before={k: v for k, v in e.before.items() if k not in names}) for e in edits)
    return tuple(edit for edit in rest if edit.before or not edit.job)


def _within_depth(edits: list[Edit]) -> tuple[Edit, ...]:
    later, kept = Counter[str](), list[Edit]()
    for edit in reversed(edits):
        kept[:0] = _without([edit], {name for name in edit.before if later[name] >= _DEPTH})
        later.update(edit.before.keys())
    return tuple(kept)
